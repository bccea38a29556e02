// A long sum is made in blocks, also when its length is prime.
// has: stablehlo.slice
// has: tensor<24x4096xf32>
module {
  func.func public @main(%arg0: tensor<100003xf32>) -> (tensor<f32>) {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.add across dimensions = [0] : (tensor<100003xf32>, tensor<f32>) -> tensor<f32>
    return %0 : tensor<f32>
  }
}
