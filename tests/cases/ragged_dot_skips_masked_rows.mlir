// The rows are not copied for each group.
// once: frit.ragged_dot
// lacks: stablehlo.select
module {
  func.func public @main(%x: tensor<10x6xf32>, %w: tensor<3x6x7xf32>) -> tensor<10x7xf32> {
    %starts = stablehlo.constant dense<[0, 4, 4]> : tensor<3xi32>
    %ends = stablehlo.constant dense<[4, 4, 9]> : tensor<3xi32>
    %zero = stablehlo.constant dense<0.0> : tensor<3x10x6xf32>
    %0 = stablehlo.iota dim = 1 : tensor<3x10x6xi32>
    %1 = stablehlo.broadcast_in_dim %starts, dims = [0] : (tensor<3xi32>) -> tensor<3x10x6xi32>
    %2 = stablehlo.broadcast_in_dim %ends, dims = [0] : (tensor<3xi32>) -> tensor<3x10x6xi32>
    %3 = stablehlo.compare LE, %1, %0 : (tensor<3x10x6xi32>, tensor<3x10x6xi32>) -> tensor<3x10x6xi1>
    %4 = stablehlo.compare LT, %0, %2 : (tensor<3x10x6xi32>, tensor<3x10x6xi32>) -> tensor<3x10x6xi1>
    %5 = stablehlo.and %3, %4 : tensor<3x10x6xi1>
    %6 = stablehlo.broadcast_in_dim %x, dims = [1, 2] : (tensor<10x6xf32>) -> tensor<3x10x6xf32>
    %7 = stablehlo.select %5, %6, %zero : tensor<3x10x6xi1>, tensor<3x10x6xf32>
    %8 = stablehlo.dot_general %7, %w, contracting_dims = [2, 0] x [1, 0] : (tensor<3x10x6xf32>, tensor<3x6x7xf32>) -> tensor<10x7xf32>
    return %8 : tensor<10x7xf32>
  }
}
