// Two rows are the same or apart, so the update reads one as it writes the other, and no row is saved first.
// steps: copy fusion
func.func public @main(%x: tensor<4x50xi32>, %i: tensor<i32>, %j: tensor<i32>) -> tensor<4x50xi32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %row = stablehlo.dynamic_slice %x, %j, %zero, sizes = [1, 50] : (tensor<4x50xi32>, tensor<i32>, tensor<i32>) -> tensor<1x50xi32>
  %twice = stablehlo.add %row, %row : tensor<1x50xi32>
  %z = stablehlo.dynamic_update_slice %x, %twice, %i, %zero : (tensor<4x50xi32>, tensor<1x50xi32>, tensor<i32>, tensor<i32>) -> tensor<4x50xi32>
  return %z : tensor<4x50xi32>
}
