// The loop's index needs no guard, so its scatter is an update, and the array whose columns it takes is transposed.
// has: sizes = [1, 40]
// lacks: stablehlo.select
// lacks: stablehlo.scatter
func.func public @main(%x: tensor<40x12xi32>) -> tensor<40x12xi32> {
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%j = %one, %y = %x) : tensor<i32>, tensor<40x12xi32>
  cond {
    %end = stablehlo.constant dense<12> : tensor<i32>
    %goes_on = stablehlo.compare LT, %j, %end, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %goes_on : tensor<i1>
  } do {
    %zero = stablehlo.constant dense<0> : tensor<i32>
    %step = stablehlo.constant dense<1> : tensor<i32>
    %size = stablehlo.constant dense<12> : tensor<i32>
    %before = stablehlo.subtract %j, %step : tensor<i32>
    %is_negative = stablehlo.compare LT, %before, %zero, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %from_end = stablehlo.add %before, %size : tensor<i32>
    %wrapped = stablehlo.select %is_negative, %from_end, %before : tensor<i1>, tensor<i32>
    %slice = stablehlo.dynamic_slice %y, %zero, %wrapped, sizes = [40, 1] : (tensor<40x12xi32>, tensor<i32>, tensor<i32>) -> tensor<40x1xi32>
    %column = stablehlo.reshape %slice : (tensor<40x1xi32>) -> tensor<40xi32>
    %place = stablehlo.reshape %j : (tensor<i32>) -> tensor<1xi32>
    %next = "stablehlo.scatter"(%y, %place, %column) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [0], inserted_window_dims = [1], scatter_dims_to_operand_dims = [1]>}> ({
    ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %c = stablehlo.add %a, %b : tensor<i32>
      stablehlo.return %c : tensor<i32>
    }) : (tensor<40x12xi32>, tensor<1xi32>, tensor<40xi32>) -> tensor<40x12xi32>
    %after = stablehlo.add %j, %step : tensor<i32>
    stablehlo.return %after, %next : tensor<i32>, tensor<40x12xi32>
  }
  return %r#1 : tensor<40x12xi32>
}
