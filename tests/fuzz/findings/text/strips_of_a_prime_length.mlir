func.func @main(%x: tensor<1099511627791x64xf32>) -> tensor<1099511627791x64xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %e = stablehlo.exponential %x : tensor<1099511627791x64xf32>
  %s = stablehlo.reduce(%e init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<1099511627791x64xf32>, tensor<f32>) -> tensor<1099511627791xf32>
  %b = stablehlo.broadcast_in_dim %s, dims = [0] : (tensor<1099511627791xf32>) -> tensor<1099511627791x64xf32>
  %y = stablehlo.divide %e, %b : tensor<1099511627791x64xf32>
  return %y : tensor<1099511627791x64xf32>
}
