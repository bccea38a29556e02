// Equal nodes merge across calls, and what nothing uses is dropped.
// lacks: stablehlo.sine
// once: stablehlo.tanh
// lacks: call
module {
  func.func public @main(%arg0: tensor<40xf32>) -> (tensor<40xf32>) {
    %0 = call @tanh(%arg0) : (tensor<40xf32>) -> tensor<40xf32>
    %1 = stablehlo.tanh %arg0 : tensor<40xf32>
    %2 = stablehlo.subtract %0, %1 : tensor<40xf32>
    %3 = stablehlo.sine %2 : tensor<40xf32>
    return %2 : tensor<40xf32>
  }
  func.func private @tanh(%arg0: tensor<40xf32>) -> tensor<40xf32> {
    %0 = stablehlo.tanh %arg0 : tensor<40xf32>
    return %0 : tensor<40xf32>
  }
}
