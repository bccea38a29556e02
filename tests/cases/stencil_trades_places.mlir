// A carry that cannot be updated in place is not copied on each trip.
// lacks: scatter
// steps: copy copy while(fusion)(fusion fusion)
module {
  func.func public @main(%arg0: tensor<20000xi32>) -> (tensor<20000xi32>) {
    %c = stablehlo.constant dense<0> : tensor<i32>
    %0:2 = stablehlo.while(%iterArg = %c, %iterArg_0 = %arg0) : tensor<i32>, tensor<20000xi32>
    cond {
      %c_1 = stablehlo.constant dense<3> : tensor<i32>
      %1 = stablehlo.compare LT, %iterArg, %c_1, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %1 : tensor<i1>
    } do {
      %1 = func.call @closed_call(%iterArg_0) : (tensor<20000xi32>) -> tensor<20000xi32>
      %c_1 = stablehlo.constant dense<1> : tensor<i32>
      %2 = stablehlo.add %iterArg, %c_1 : tensor<i32>
      stablehlo.return %2, %1 : tensor<i32>, tensor<20000xi32>
    }
    return %0#1 : tensor<20000xi32>
  }
  func.func private @closed_call(%arg0: tensor<20000xi32>) -> tensor<20000xi32> {
    %0 = stablehlo.slice %arg0 [2:20000] : (tensor<20000xi32>) -> tensor<19998xi32>
    %1 = stablehlo.slice %arg0 [0:19998] : (tensor<20000xi32>) -> tensor<19998xi32>
    %2 = stablehlo.subtract %0, %1 : tensor<19998xi32>
    %c = stablehlo.constant dense<1> : tensor<i32>
    %3 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<1xi32>
    %4 = "stablehlo.scatter"(%arg0, %3, %2) <{indices_are_sorted = true, scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [0], scatter_dims_to_operand_dims = [0]>, unique_indices = true}> ({
    ^bb0(%arg1: tensor<i32>, %arg2: tensor<i32>):
      %5 = stablehlo.add %arg1, %arg2 : tensor<i32>
      stablehlo.return %5 : tensor<i32>
    }) : (tensor<20000xi32>, tensor<1xi32>, tensor<19998xi32>) -> tensor<20000xi32>
    return %4 : tensor<20000xi32>
  }
}
