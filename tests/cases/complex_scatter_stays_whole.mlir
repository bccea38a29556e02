// A complex product with 1 makes NaN of an infinity, so a scatter that multiplies is not made in parts.
// lacks: tensor<16x50xcomplex<f32>>
module {
  func.func public @main(%arg0: tensor<50xcomplex<f32>>, %arg1: tensor<65536xcomplex<f32>>) -> (tensor<50xcomplex<f32>>) {
    %0 = stablehlo.iota dim = 0 : tensor<65536x1xi32>
    %c = stablehlo.constant dense<25> : tensor<65536x1xi32>
    %1 = stablehlo.add %0, %c : tensor<65536x1xi32>
    %2 = "stablehlo.scatter"(%arg0, %1, %arg1) <{scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
    ^bb0(%arg2: tensor<complex<f32>>, %arg3: tensor<complex<f32>>):
      %3 = stablehlo.multiply %arg2, %arg3 : tensor<complex<f32>>
      stablehlo.return %3 : tensor<complex<f32>>
    }) : (tensor<50xcomplex<f32>>, tensor<65536x1xi32>, tensor<65536xcomplex<f32>>) -> tensor<50xcomplex<f32>>
    return %2 : tensor<50xcomplex<f32>>
  }
}
