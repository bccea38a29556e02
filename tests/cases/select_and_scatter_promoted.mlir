// The source and the initial value are widened to the scatter region's type.
module @random {
  func.func public @main(%arg0: tensor<1xf8E8M0FNU>, %arg1: tensor<f8E8M0FNU>) -> (tensor<1xf32>) {
    %2 = "stablehlo.select_and_scatter"(%arg0, %arg0, %arg1) ({
    ^bb0(%arg3: tensor<f8E8M0FNU>, %arg4: tensor<f8E8M0FNU>):
      %5 = stablehlo.compare LT, %arg3, %arg4 : (tensor<f8E8M0FNU>, tensor<f8E8M0FNU>) -> tensor<i1>
      stablehlo.return %5 : tensor<i1>
    }, {
    ^bb0(%arg3: tensor<f32>, %arg4: tensor<f32>):
      %5 = stablehlo.add %arg3, %arg4 : tensor<f32>
      stablehlo.return %5 : tensor<f32>
    }) {window_dimensions = array<i64: 1>, window_strides = array<i64: 1>, padding = dense<[[0, 0]]> : tensor<1x2xi64>} : (tensor<1xf8E8M0FNU>, tensor<1xf8E8M0FNU>, tensor<f8E8M0FNU>) -> tensor<1xf32>
    return %2 : tensor<1xf32>
  }
}
