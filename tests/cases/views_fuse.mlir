// Views are index arithmetic.
// steps: fusion
module {
  func.func public @main(%arg0: tensor<7x9xf32>, %arg1: tensor<6x5xf32>) -> (tensor<6x17xf32>) {
    %0 = stablehlo.transpose %arg0, dims = [1, 0] : (tensor<7x9xf32>) -> tensor<9x7xf32>
    %1 = stablehlo.slice %0 [0:9, 1:7] : (tensor<9x7xf32>) -> tensor<9x6xf32>
    %2 = stablehlo.reverse %1, dims = [0] : tensor<9x6xf32>
    %c = stablehlo.constant dense<0> : tensor<i32>
    %3 = call @_pad(%2, %c) : (tensor<9x6xf32>, tensor<i32>) -> tensor<12x6xf32>
    %4 = stablehlo.reshape %3 : (tensor<12x6xf32>) -> tensor<6x12xf32>
    %5 = stablehlo.concatenate %4, %arg1, dim = 1 : (tensor<6x12xf32>, tensor<6x5xf32>) -> tensor<6x17xf32>
    %cst = stablehlo.constant dense<2.000000e+00> : tensor<f32>
    %6 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<6x17xf32>
    %7 = stablehlo.multiply %5, %6 : tensor<6x17xf32>
    return %7 : tensor<6x17xf32>
  }
  func.func private @_pad(%arg0: tensor<9x6xf32>, %arg1: tensor<i32>) -> tensor<12x6xf32> {
    %0 = stablehlo.convert %arg1 : (tensor<i32>) -> tensor<f32>
    %1 = stablehlo.pad %arg0, %0, low = [1, 0], high = [2, 0], interior = [0, 0] : (tensor<9x6xf32>, tensor<f32>) -> tensor<12x6xf32>
    return %1 : tensor<12x6xf32>
  }
}
