// Vectors of 9 and of 16 lanes gather at the same index, and the second must not reuse the first's lanes.
module {
  func.func public @main(%arg0: tensor<9xi1>, %arg1: tensor<9xi32>, %arg2: tensor<i32>) -> (tensor<1x65xi1>) {
    %3 = stablehlo.pad %arg1, %arg2, low = [9], high = [47], interior = [0] : (tensor<9xi32>, tensor<i32>) -> tensor<65xi32>
    %4 = stablehlo.reshape %3 : (tensor<65xi32>) -> tensor<1x65xi32>
    %5 = "stablehlo.gather"(%arg0, %4) {dimension_numbers = #stablehlo.gather<offset_dims = [0], collapsed_slice_dims = [], operand_batching_dims = [], start_indices_batching_dims = [], start_index_map = [0], index_vector_dim = 0>, slice_sizes = array<i64: 1>} : (tensor<9xi1>, tensor<1x65xi32>) -> tensor<1x65xi1>
    return %5 : tensor<1x65xi1>
  }
}
