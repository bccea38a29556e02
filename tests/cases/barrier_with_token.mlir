// A barrier that also holds a token is no part of a slice, since a token cannot be stacked.
// has: stablehlo.after_all
func.func @main(%q: tensor<1024x8xf32>, %k: tensor<8x1024xf32>, %v: tensor<1024x8xf32>) -> tensor<1024x8xf32> {
  %token = stablehlo.after_all : !stablehlo.token
  %scores = stablehlo.dot_general %q, %k, contracting_dims = [1] x [0] : (tensor<1024x8xf32>, tensor<8x1024xf32>) -> tensor<1024x1024xf32>
  %held:2 = stablehlo.optimization_barrier %scores, %token : tensor<1024x1024xf32>, !stablehlo.token
  %sizes = stablehlo.abs %held#0 : tensor<1024x1024xf32>
  %mixed = stablehlo.dot_general %sizes, %v, contracting_dims = [1] x [0] : (tensor<1024x1024xf32>, tensor<1024x8xf32>) -> tensor<1024x8xf32>
  %last:3 = stablehlo.optimization_barrier %mixed, %held#1, %v : tensor<1024x8xf32>, !stablehlo.token, tensor<1024x8xf32>
  return %last#0 : tensor<1024x8xf32>
}
