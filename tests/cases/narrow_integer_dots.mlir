// Narrow integers are multiplied as floats that hold every sum exactly, and the result still wraps.
// has: (tensor<9x40xf32>, tensor<40x12xf32>) -> tensor<9x12xf32>
// has: (tensor<9x40xf64>, tensor<40x12xf64>) -> tensor<9x12xf64>
module {
  func.func public @main(%arg0: tensor<9x40xi8>, %arg1: tensor<40x12xi8>, %arg2: tensor<9x40xui16>, %arg3: tensor<40x12xui16>) -> (tensor<9x12xi8>, tensor<9x12xui32>) {
    %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [0] : (tensor<9x40xi8>, tensor<40x12xi8>) -> tensor<9x12xi8>
    %1 = stablehlo.dot_general %arg2, %arg3, contracting_dims = [1] x [0] : (tensor<9x40xui16>, tensor<40x12xui16>) -> tensor<9x12xui32>
    return %0, %1 : tensor<9x12xi8>, tensor<9x12xui32>
  }
}
