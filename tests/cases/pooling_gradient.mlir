// The gradient of max pooling gathers, and fuses with what follows.
// lacks: select_and_scatter
// steps: fusion fusion
module {
  func.func public @main(%arg0: tensor<8x8x8x20xf32>, %arg1: tensor<8x4x4x20xf32>) -> (tensor<8x8x8x20xf32>) {
    %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %0 = stablehlo.pad %arg0, %cst, low = [0, 0, 0, 0], high = [0, 0, 0, 0], interior = [0, 0, 0, 0] : (tensor<8x8x8x20xf32>, tensor<f32>) -> tensor<8x8x8x20xf32>
    %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %1 = "stablehlo.select_and_scatter"(%0, %arg1, %cst_0) <{padding = dense<0> : tensor<4x2xi64>, window_dimensions = array<i64: 1, 2, 2, 1>, window_strides = array<i64: 1, 2, 2, 1>}> ({
    ^bb0(%arg2: tensor<f32>, %arg3: tensor<f32>):
      %5 = stablehlo.compare GE, %arg2, %arg3, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %5 : tensor<i1>
    }, {
    ^bb0(%arg2: tensor<f32>, %arg3: tensor<f32>):
      %5 = stablehlo.add %arg2, %arg3 : tensor<f32>
      stablehlo.return %5 : tensor<f32>
    }) : (tensor<8x8x8x20xf32>, tensor<8x4x4x20xf32>, tensor<f32>) -> tensor<8x8x8x20xf32>
    %2 = stablehlo.slice %1 [0:8, 0:8, 0:8, 0:20] : (tensor<8x8x8x20xf32>) -> tensor<8x8x8x20xf32>
    %cst_1 = stablehlo.constant dense<2.000000e+00> : tensor<f32>
    %3 = stablehlo.broadcast_in_dim %cst_1, dims = [] : (tensor<f32>) -> tensor<8x8x8x20xf32>
    %4 = stablehlo.multiply %2, %3 : tensor<8x8x8x20xf32>
    return %4 : tensor<8x8x8x20xf32>
  }
}
