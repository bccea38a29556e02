// Between convolutions the features are last, though the program has them first.
// has: tensor<2x6x5x20xf32>
// lacks: tensor<2x20x6x5xf32>
module {
  func.func public @main(%arg0: tensor<2x16x5x6xf32>, %arg1: tensor<16x16x3x3xf32>, %arg2: tensor<16xf32>, %arg3: tensor<8x20x1x1xf32>) -> (tensor<8x5xf32>, tensor<2x6x5xf32>, tensor<16x16x3x3xf32>) {
    %0 = stablehlo.convolution(%arg0, %arg1) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {stride = [1, 1], pad = [[1, 1], [1, 1]], lhs_dilate = [1, 1], rhs_dilate = [1, 1], reverse = [false, false]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x16x5x6xf32>, tensor<16x16x3x3xf32>) -> tensor<2x16x5x6xf32>
    %1 = stablehlo.broadcast_in_dim %arg2, dims = [1] : (tensor<16xf32>) -> tensor<2x16x5x6xf32>
    %2 = stablehlo.add %0, %1 : tensor<2x16x5x6xf32>
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %3 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<2x16x5x6xf32>
    %4 = stablehlo.maximum %2, %3 : tensor<2x16x5x6xf32>
    %cst_0 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %5 = stablehlo.broadcast_in_dim %cst_0, dims = [] : (tensor<f32>) -> tensor<f32>
    %6 = "stablehlo.reduce_window"(%4, %5) <{base_dilations = array<i64: 1, 1, 1, 1>, padding = dense<[[0, 0], [0, 0], [1, 0], [0, 1]]> : tensor<4x2xi64>, window_dilations = array<i64: 1, 1, 1, 1>, window_dimensions = array<i64: 1, 1, 2, 3>, window_strides = array<i64: 1, 1, 1, 2>}> ({
    ^bb0(%arg4: tensor<f32>, %arg5: tensor<f32>):
      %15 = stablehlo.maximum %arg4, %arg5 : tensor<f32>
      stablehlo.return %15 : tensor<f32>
    }) : (tensor<2x16x5x6xf32>, tensor<f32>) -> tensor<2x16x5x3xf32>
    %7 = stablehlo.reverse %4, dims = [3] : tensor<2x16x5x6xf32>
    %8 = stablehlo.slice %7 [0:2, 2:6, 0:5, 1:4] : (tensor<2x16x5x6xf32>) -> tensor<2x4x5x3xf32>
    %9 = stablehlo.concatenate %6, %8, dim = 1 : (tensor<2x16x5x3xf32>, tensor<2x4x5x3xf32>) -> tensor<2x20x5x3xf32>
    %cst_1 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %10 = stablehlo.pad %9, %cst_1, low = [0, 0, 1, 0], high = [0, 0, 0, 2], interior = [0, 0, 0, 0] : (tensor<2x20x5x3xf32>, tensor<f32>) -> tensor<2x20x6x5xf32>
    %11 = stablehlo.convolution(%10, %arg3) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {stride = [1, 1], pad = [[0, 0], [0, 0]], lhs_dilate = [1, 1], rhs_dilate = [1, 1], reverse = [false, false]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x20x6x5xf32>, tensor<8x20x1x1xf32>) -> tensor<2x8x6x5xf32>
    %12 = stablehlo.convolution(%arg0, %4) dim_numbers = [f, b, 0, 1]x[i, o, 0, 1]->[f, b, 0, 1], window = {stride = [1, 1], pad = [[1, 1], [1, 1]], lhs_dilate = [1, 1], rhs_dilate = [1, 1], reverse = [false, false]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x16x5x6xf32>, tensor<2x16x5x6xf32>) -> tensor<16x16x3x3xf32>
    %cst_2 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %13 = stablehlo.reduce(%11 init: %cst_2) applies stablehlo.add across dimensions = [0, 2] : (tensor<2x8x6x5xf32>, tensor<f32>) -> tensor<8x5xf32>
    %cst_3 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %14 = stablehlo.reduce(%11 init: %cst_3) applies stablehlo.maximum across dimensions = [1] : (tensor<2x8x6x5xf32>, tensor<f32>) -> tensor<2x6x5xf32>
    return %13, %14, %12 : tensor<8x5xf32>, tensor<2x6x5xf32>, tensor<16x16x3x3xf32>
  }
}
