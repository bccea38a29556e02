// Reductions of one array, and what follows them, are one loop nest.
// steps: fusion
module {
  func.func public @main(%arg0: tensor<9x70xf32>) -> (tensor<9xf32>) {
    %0 = stablehlo.multiply %arg0, %arg0 : tensor<9x70xf32>
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %1 = stablehlo.reduce(%0 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<9x70xf32>, tensor<f32>) -> tensor<9xf32>
    %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %2 = stablehlo.reduce(%arg0 init: %cst_0) applies stablehlo.add across dimensions = [1] : (tensor<9x70xf32>, tensor<f32>) -> tensor<9xf32>
    %cst_1 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %3 = stablehlo.reduce(%arg0 init: %cst_1) applies stablehlo.maximum across dimensions = [1] : (tensor<9x70xf32>, tensor<f32>) -> tensor<9xf32>
    %4 = stablehlo.multiply %2, %3 : tensor<9xf32>
    %5 = stablehlo.subtract %1, %4 : tensor<9xf32>
    return %5 : tensor<9xf32>
  }
}
