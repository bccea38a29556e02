// A vector times a matrix of narrow floats reads the matrix as it is.
// lacks: dot_general
module {
  func.func public @main(%arg0: tensor<1x50xbf16>, %arg1: tensor<50x70xbf16>) -> (tensor<1x70xbf16>) {
    %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [0] : (tensor<1x50xbf16>, tensor<50x70xbf16>) -> tensor<1x70xbf16>
    return %0 : tensor<1x70xbf16>
  }
}
