// Transposes of a dot's operands and of its result cost nothing.
// steps: dot_general
// lacks: transpose
module {
  func.func public @main(%arg0: tensor<30x20xf32>, %arg1: tensor<40x30xf32>) -> (tensor<40x20xf32>) {
    %0 = stablehlo.transpose %arg0, dims = [1, 0] : (tensor<30x20xf32>) -> tensor<20x30xf32>
    %1 = stablehlo.transpose %arg1, dims = [1, 0] : (tensor<40x30xf32>) -> tensor<30x40xf32>
    %2 = stablehlo.dot_general %0, %1, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<20x30xf32>, tensor<30x40xf32>) -> tensor<20x40xf32>
    %3 = stablehlo.transpose %2, dims = [1, 0] : (tensor<20x40xf32>) -> tensor<40x20xf32>
    return %3 : tensor<40x20xf32>
  }
}
