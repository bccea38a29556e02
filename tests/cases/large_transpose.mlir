// Neighbouring rows of a transpose are made side by side, with ragged ends.
// steps: fusion
module {
  func.func public @main(%arg0: tensor<203x301xi32>) -> (tensor<301x203xi32>) {
    %0 = stablehlo.transpose %arg0, dims = [1, 0] : (tensor<203x301xi32>) -> tensor<301x203xi32>
    %c = stablehlo.constant dense<1> : tensor<i32>
    %1 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<301x203xi32>
    %2 = stablehlo.add %0, %1 : tensor<301x203xi32>
    return %2 : tensor<301x203xi32>
  }
}
