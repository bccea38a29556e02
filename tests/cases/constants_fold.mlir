// Small constants fold, and a large one is never expanded.
// lacks: multiply
// lacks: exponential
// steps: fusion
module {
  func.func public @main(%arg0: tensor<300x300xf32>) -> (tensor<300x300xf32>) {
    %cst = stablehlo.constant dense<2.000000e+00> : tensor<f32>
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<300x300xf32>
    %cst_0 = stablehlo.constant dense<3.000000e+00> : tensor<f32>
    %1 = stablehlo.broadcast_in_dim %cst_0, dims = [] : (tensor<f32>) -> tensor<300x300xf32>
    %2 = stablehlo.multiply %0, %1 : tensor<300x300xf32>
    %cst_1 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %3 = stablehlo.broadcast_in_dim %cst_1, dims = [] : (tensor<f32>) -> tensor<300x300xf32>
    %4 = stablehlo.add %2, %3 : tensor<300x300xf32>
    %cst_2 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %5 = stablehlo.exponential %cst_2 : tensor<f32>
    %6 = stablehlo.convert %4 : tensor<300x300xf32>
    %7 = stablehlo.broadcast_in_dim %5, dims = [] : (tensor<f32>) -> tensor<300x300xf32>
    %8 = stablehlo.multiply %6, %7 : tensor<300x300xf32>
    %9 = stablehlo.add %arg0, %8 : tensor<300x300xf32>
    return %9 : tensor<300x300xf32>
  }
}
