// A dot of few terms is a multiply and a reduce.
// steps: fusion
module {
  func.func public @main(%arg0: tensor<100x3xf32>, %arg1: tensor<3x3xf32>) -> (tensor<100x3xf32>) {
    %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<100x3xf32>, tensor<3x3xf32>) -> tensor<100x3xf32>
    %1 = stablehlo.abs %0 : tensor<100x3xf32>
    %cst = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %2 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<100x3xf32>
    %3 = stablehlo.add %1, %2 : tensor<100x3xf32>
    return %3 : tensor<100x3xf32>
  }
}
