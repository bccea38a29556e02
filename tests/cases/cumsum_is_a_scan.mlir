// A cumulative sum takes linear time, in either direction.
// has: frit.scan
// lacks: frit.windows
module {
  func.func public @main(%arg0: tensor<20x37xi32>) -> (tensor<20x37xi32>, tensor<20x37xi32>) {
    %0 = call @cumsum(%arg0) : (tensor<20x37xi32>) -> tensor<20x37xi32>
    %1 = call @cummax(%arg0) : (tensor<20x37xi32>) -> tensor<20x37xi32>
    return %0, %1 : tensor<20x37xi32>, tensor<20x37xi32>
  }
  func.func private @cumsum(%arg0: tensor<20x37xi32>) -> tensor<20x37xi32> {
    %c = stablehlo.constant dense<0> : tensor<i32>
    %0 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<i32>
    %1 = "stablehlo.reduce_window"(%arg0, %0) <{base_dilations = array<i64: 1, 1>, padding = dense<[[0, 0], [36, 0]]> : tensor<2x2xi64>, window_dilations = array<i64: 1, 1>, window_dimensions = array<i64: 1, 37>, window_strides = array<i64: 1, 1>}> ({
    ^bb0(%arg1: tensor<i32>, %arg2: tensor<i32>):
      %2 = stablehlo.add %arg1, %arg2 : tensor<i32>
      stablehlo.return %2 : tensor<i32>
    }) : (tensor<20x37xi32>, tensor<i32>) -> tensor<20x37xi32>
    return %1 : tensor<20x37xi32>
  }
  func.func private @cummax(%arg0: tensor<20x37xi32>) -> tensor<20x37xi32> {
    %c = stablehlo.constant dense<-2147483648> : tensor<i32>
    %0 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<i32>
    %1 = "stablehlo.reduce_window"(%arg0, %0) <{base_dilations = array<i64: 1, 1>, padding = dense<[[0, 19], [0, 0]]> : tensor<2x2xi64>, window_dilations = array<i64: 1, 1>, window_dimensions = array<i64: 20, 1>, window_strides = array<i64: 1, 1>}> ({
    ^bb0(%arg1: tensor<i32>, %arg2: tensor<i32>):
      %2 = stablehlo.maximum %arg1, %arg2 : tensor<i32>
      stablehlo.return %2 : tensor<i32>
    }) : (tensor<20x37xi32>, tensor<i32>) -> tensor<20x37xi32>
    return %1 : tensor<20x37xi32>
  }
}
