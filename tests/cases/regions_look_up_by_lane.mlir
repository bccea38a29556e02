// A region may look its arguments up in a table. Each lane has arguments of its own, and so its own place there.
module {
  func.func public @main(%x: tensor<12x19xi32>, %rows: tensor<3x1xi32>) -> (tensor<19xi32>, tensor<12x19xi32>) {
    %zero = stablehlo.constant dense<0> : tensor<i32>
    %states = stablehlo.reduce(%x init: %zero) across dimensions = [0] : (tensor<12x19xi32>, tensor<i32>) -> tensor<19xi32>
     reducer(%a: tensor<i32>, %b: tensor<i32>) {
      %table = stablehlo.constant dense<[3, 14, 15, 92, 65, 35, 89, 79]> : tensor<8xi32>
      %seven = stablehlo.constant dense<7> : tensor<i32>
      %sum = stablehlo.add %a, %b : tensor<i32>
      %place = stablehlo.and %sum, %seven : tensor<i32>
      %entry = stablehlo.dynamic_slice %table, %place, sizes = [1] : (tensor<8xi32>, tensor<i32>) -> tensor<1xi32>
      %next = stablehlo.reshape %entry : (tensor<1xi32>) -> tensor<i32>
      stablehlo.return %next : tensor<i32>
    }
    %updates = stablehlo.iota dim = 1 : tensor<3x19xi32>
    %mapped = "stablehlo.scatter"(%x, %rows, %updates) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
    ^bb0(%old: tensor<i32>, %new: tensor<i32>):
      %table = stablehlo.constant dense<[2, 71, 82, 81, 28, 45, 90, 4]> : tensor<8xi32>
      %place = stablehlo.reshape %new : (tensor<i32>) -> tensor<1xi32>
      %entry = "stablehlo.gather"(%table, %place) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 0>, slice_sizes = array<i64: 1>}> : (tensor<8xi32>, tensor<1xi32>) -> tensor<i32>
      stablehlo.return %entry : tensor<i32>
    }) : (tensor<12x19xi32>, tensor<3x1xi32>, tensor<3x19xi32>) -> tensor<12x19xi32>
    return %states, %mapped : tensor<19xi32>, tensor<12x19xi32>
  }
}
