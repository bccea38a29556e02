// A cumulative reduction with any region takes n log n steps, and keeps its terms in order.
// lacks: 3x70x70x
module {
  func.func public @main(%arg0: tensor<3x70xi32>) -> (tensor<3x70xi32>, tensor<3x70xi32>) {
    %c = stablehlo.constant dense<0> : tensor<i32>
    %0 = "stablehlo.reduce_window"(%arg0, %c) <{base_dilations = array<i64: 1, 1>, padding = dense<[[0, 0], [69, 0]]> : tensor<2x2xi64>, window_dilations = array<i64: 1, 1>, window_dimensions = array<i64: 1, 70>, window_strides = array<i64: 1, 1>}> ({
    ^bb0(%arg1: tensor<i32>, %arg2: tensor<i32>):
      %c_1 = stablehlo.constant dense<0> : tensor<i32>
      %2 = stablehlo.compare NE, %arg2, %c_1, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      %3 = func.call @_where(%2, %arg2, %arg1) : (tensor<i1>, tensor<i32>, tensor<i32>) -> tensor<i32>
      stablehlo.return %3 : tensor<i32>
    }) : (tensor<3x70xi32>, tensor<i32>) -> tensor<3x70xi32>
    %c_0 = stablehlo.constant dense<0> : tensor<i32>
    %1 = "stablehlo.reduce_window"(%arg0, %c_0) <{base_dilations = array<i64: 1, 1>, padding = dense<[[0, 0], [0, 69]]> : tensor<2x2xi64>, window_dilations = array<i64: 1, 1>, window_dimensions = array<i64: 1, 70>, window_strides = array<i64: 1, 1>}> ({
    ^bb0(%arg1: tensor<i32>, %arg2: tensor<i32>):
      %c_1 = stablehlo.constant dense<0> : tensor<i32>
      %2 = stablehlo.compare NE, %arg2, %c_1, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      %3 = func.call @_where(%2, %arg2, %arg1) : (tensor<i1>, tensor<i32>, tensor<i32>) -> tensor<i32>
      stablehlo.return %3 : tensor<i32>
    }) : (tensor<3x70xi32>, tensor<i32>) -> tensor<3x70xi32>
    return %0, %1 : tensor<3x70xi32>, tensor<3x70xi32>
  }
  func.func private @_where(%arg0: tensor<i1>, %arg1: tensor<i32>, %arg2: tensor<i32>) -> tensor<i32> {
    %0 = stablehlo.select %arg0, %arg1, %arg2 : tensor<i1>, tensor<i32>
    return %0 : tensor<i32>
  }
}
