// Products of two rows with quantized weights: by terms with a scale for each group, and by columns with one for each column.
module {
  func.func public @main(%arg0: tensor<2x1024xf32>, %arg1: tensor<512x32x32xi8>, %arg2: tensor<512x32xf32>, %arg3: tensor<512x4096xi8>, %arg4: tensor<4096xf32>) -> (tensor<2x4096xf32>) {
    %0 = stablehlo.convert %arg1 : (tensor<512x32x32xi8>) -> tensor<512x32x32xf32>
    %1 = stablehlo.broadcast_in_dim %arg2, dims = [0, 1] : (tensor<512x32xf32>) -> tensor<512x32x32xf32>
    %2 = stablehlo.multiply %0, %1 : tensor<512x32x32xf32>
    %3 = stablehlo.reshape %2 : (tensor<512x32x32xf32>) -> tensor<512x1024xf32>
    %4 = stablehlo.dot_general %arg0, %3, contracting_dims = [1] x [1] : (tensor<2x1024xf32>, tensor<512x1024xf32>) -> tensor<2x512xf32>
    %5 = stablehlo.tanh %4 : tensor<2x512xf32>
    %6 = stablehlo.convert %arg3 : (tensor<512x4096xi8>) -> tensor<512x4096xf32>
    %7 = stablehlo.broadcast_in_dim %arg4, dims = [1] : (tensor<4096xf32>) -> tensor<512x4096xf32>
    %8 = stablehlo.multiply %6, %7 : tensor<512x4096xf32>
    %9 = stablehlo.dot_general %5, %8, contracting_dims = [1] x [0] : (tensor<2x512xf32>, tensor<512x4096xf32>) -> tensor<2x4096xf32>
    return %9 : tensor<2x4096xf32>
  }
}
