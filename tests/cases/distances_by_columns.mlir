// Short rows that are read again and again are transposed first.
// has: optimization_barrier
// steps: fusion fusion
module {
  func.func public @main(%arg0: tensor<42x12xf32>, %arg1: tensor<1003x12xf32>) -> (tensor<42x1003xf32>) {
    %0 = stablehlo.broadcast_in_dim %arg0, dims = [0, 2] : (tensor<42x12xf32>) -> tensor<42x1x12xf32>
    %1 = stablehlo.broadcast_in_dim %arg1, dims = [1, 2] : (tensor<1003x12xf32>) -> tensor<1x1003x12xf32>
    %2 = stablehlo.broadcast_in_dim %0, dims = [0, 1, 2] : (tensor<42x1x12xf32>) -> tensor<42x1003x12xf32>
    %3 = stablehlo.broadcast_in_dim %1, dims = [0, 1, 2] : (tensor<1x1003x12xf32>) -> tensor<42x1003x12xf32>
    %4 = stablehlo.subtract %2, %3 : tensor<42x1003x12xf32>
    %5 = stablehlo.multiply %4, %4 : tensor<42x1003x12xf32>
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %6 = stablehlo.reduce(%5 init: %cst) applies stablehlo.add across dimensions = [2] : (tensor<42x1003x12xf32>, tensor<f32>) -> tensor<42x1003xf32>
    return %6 : tensor<42x1003xf32>
  }
}
