// What is computed for each pair is not stored, though it is used twice.
// steps: fusion
module {
  func.func public @main(%arg0: tensor<60x3xf32>) -> (tensor<60x3xf32>) {
    %0 = stablehlo.broadcast_in_dim %arg0, dims = [1, 2] : (tensor<60x3xf32>) -> tensor<1x60x3xf32>
    %1 = stablehlo.broadcast_in_dim %arg0, dims = [0, 2] : (tensor<60x3xf32>) -> tensor<60x1x3xf32>
    %2 = stablehlo.broadcast_in_dim %0, dims = [0, 1, 2] : (tensor<1x60x3xf32>) -> tensor<60x60x3xf32>
    %3 = stablehlo.broadcast_in_dim %1, dims = [0, 1, 2] : (tensor<60x1x3xf32>) -> tensor<60x60x3xf32>
    %4 = stablehlo.subtract %2, %3 : tensor<60x60x3xf32>
    %5 = stablehlo.multiply %4, %4 : tensor<60x60x3xf32>
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %6 = stablehlo.reduce(%5 init: %cst) applies stablehlo.add across dimensions = [2] : (tensor<60x60x3xf32>, tensor<f32>) -> tensor<60x60xf32>
    %7 = stablehlo.broadcast_in_dim %6, dims = [0, 1] : (tensor<60x60xf32>) -> tensor<60x60x1xf32>
    %8 = stablehlo.broadcast_in_dim %7, dims = [0, 1, 2] : (tensor<60x60x1xf32>) -> tensor<60x60x3xf32>
    %9 = stablehlo.multiply %4, %8 : tensor<60x60x3xf32>
    %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %10 = stablehlo.reduce(%9 init: %cst_0) applies stablehlo.add across dimensions = [1] : (tensor<60x60x3xf32>, tensor<f32>) -> tensor<60x3xf32>
    return %10 : tensor<60x3xf32>
  }
}
