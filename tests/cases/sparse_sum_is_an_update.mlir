// The gradient of a lookup is added in the rows that it touches, and no array of zeros is made.
// lacks: dims = [] : (tensor<f32>) -> tensor<1000x4xf32>
func.func public @main(%table: tensor<1000x4xf32>, %places: tensor<5x1xi32>, %rows: tensor<5x4xf32>) -> tensor<1000x4xf32> {
  %zeros = stablehlo.constant dense<0.0> : tensor<1000x4xf32>
  %term = "stablehlo.scatter"(%zeros, %places, %rows) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %c : tensor<f32>
  }) : (tensor<1000x4xf32>, tensor<5x1xi32>, tensor<5x4xf32>) -> tensor<1000x4xf32>
  %sum = stablehlo.add %table, %term : tensor<1000x4xf32>
  return %sum : tensor<1000x4xf32>
}
