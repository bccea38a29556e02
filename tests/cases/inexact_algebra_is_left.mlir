// Adding zero changes -0, and exp can overflow, so neither is simplified away.
// has: stablehlo.add
// has: stablehlo.exponential
// lacks: multiply
module {
  func.func public @main(%arg0: tensor<40xf32>) -> (tensor<40xf32>) {
    %cst = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<40xf32>
    %1 = stablehlo.multiply %arg0, %0 : tensor<40xf32>
    %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %2 = stablehlo.broadcast_in_dim %cst_0, dims = [] : (tensor<f32>) -> tensor<40xf32>
    %3 = stablehlo.add %1, %2 : tensor<40xf32>
    %4 = stablehlo.exponential %3 : tensor<40xf32>
    %5 = stablehlo.log %4 : tensor<40xf32>
    return %5 : tensor<40xf32>
  }
}
