// Many updates of a small array go into copies, one for each part.
// has: tensor<16x50x2xi32>
module {
  func.func public @main(%arg0: tensor<50x2xi32>, %arg1: tensor<40000xi32>, %arg2: tensor<40000x2xi32>) -> (tensor<50x2xi32>) {
    %c = stablehlo.constant dense<60> : tensor<i32>
    %0 = call @remainder(%arg1, %c) : (tensor<40000xi32>, tensor<i32>) -> tensor<40000xi32>
    %c_0 = stablehlo.constant dense<0> : tensor<i32>
    %1 = stablehlo.broadcast_in_dim %c_0, dims = [] : (tensor<i32>) -> tensor<40000xi32>
    %2 = stablehlo.compare LT, %0, %1, SIGNED : (tensor<40000xi32>, tensor<40000xi32>) -> tensor<40000xi1>
    %c_1 = stablehlo.constant dense<50> : tensor<i32>
    %3 = stablehlo.broadcast_in_dim %c_1, dims = [] : (tensor<i32>) -> tensor<40000xi32>
    %4 = stablehlo.add %0, %3 : tensor<40000xi32>
    %5 = stablehlo.select %2, %4, %0 : tensor<40000xi1>, tensor<40000xi32>
    %6 = stablehlo.broadcast_in_dim %5, dims = [0] : (tensor<40000xi32>) -> tensor<40000x1xi32>
    %7 = "stablehlo.scatter"(%arg0, %6, %arg2) <{indices_are_sorted = false, scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>, unique_indices = false}> ({
    ^bb0(%arg3: tensor<i32>, %arg4: tensor<i32>):
      %8 = stablehlo.add %arg3, %arg4 : tensor<i32>
      stablehlo.return %8 : tensor<i32>
    }) : (tensor<50x2xi32>, tensor<40000x1xi32>, tensor<40000x2xi32>) -> tensor<50x2xi32>
    return %7 : tensor<50x2xi32>
  }
  func.func private @remainder(%arg0: tensor<40000xi32>, %arg1: tensor<i32>) -> tensor<40000xi32> {
    %0 = stablehlo.convert %arg1 : tensor<i32>
    %c = stablehlo.constant dense<0> : tensor<i32>
    %1 = stablehlo.compare EQ, %0, %c, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %c_0 = stablehlo.constant dense<1> : tensor<i32>
    %2 = call @_where(%1, %c_0, %0) : (tensor<i1>, tensor<i32>, tensor<i32>) -> tensor<i32>
    %3 = stablehlo.broadcast_in_dim %2, dims = [] : (tensor<i32>) -> tensor<40000xi32>
    %4 = stablehlo.remainder %arg0, %3 : tensor<40000xi32>
    %c_1 = stablehlo.constant dense<0> : tensor<i32>
    %5 = stablehlo.broadcast_in_dim %c_1, dims = [] : (tensor<i32>) -> tensor<40000xi32>
    %6 = stablehlo.compare NE, %4, %5, SIGNED : (tensor<40000xi32>, tensor<40000xi32>) -> tensor<40000xi1>
    %c_2 = stablehlo.constant dense<0> : tensor<i32>
    %7 = stablehlo.broadcast_in_dim %c_2, dims = [] : (tensor<i32>) -> tensor<40000xi32>
    %8 = stablehlo.compare LT, %4, %7, SIGNED : (tensor<40000xi32>, tensor<40000xi32>) -> tensor<40000xi1>
    %c_3 = stablehlo.constant dense<0> : tensor<i32>
    %9 = stablehlo.compare LT, %2, %c_3, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %10 = stablehlo.broadcast_in_dim %9, dims = [] : (tensor<i1>) -> tensor<40000xi1>
    %11 = stablehlo.compare NE, %8, %10, UNSIGNED : (tensor<40000xi1>, tensor<40000xi1>) -> tensor<40000xi1>
    %12 = stablehlo.and %11, %6 : tensor<40000xi1>
    %13 = stablehlo.broadcast_in_dim %2, dims = [] : (tensor<i32>) -> tensor<40000xi32>
    %14 = stablehlo.add %4, %13 : tensor<40000xi32>
    %15 = stablehlo.select %12, %14, %4 : tensor<40000xi1>, tensor<40000xi32>
    return %15 : tensor<40000xi32>
  }
  func.func private @_where(%arg0: tensor<i1>, %arg1: tensor<i32>, %arg2: tensor<i32>) -> tensor<i32> {
    %0 = stablehlo.select %arg0, %arg1, %arg2 : tensor<i1>, tensor<i32>
    return %0 : tensor<i32>
  }
}
