// Each trip gets the element that the last one wrote in a carry, so the array is read only before the loop.
// lacks: stablehlo.dynamic_slice
func.func public @main(%x: tensor<20xi32>) -> tensor<20xi32> {
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %one, %y = %x) : tensor<i32>, tensor<20xi32>
  cond {
    %end = stablehlo.constant dense<18> : tensor<i32>
    %goes_on = stablehlo.compare LT, %i, %end, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %goes_on : tensor<i1>
  } do {
    %step = stablehlo.constant dense<1> : tensor<i32>
    %before = stablehlo.subtract %i, %step : tensor<i32>
    %last = stablehlo.dynamic_slice %y, %before, sizes = [1] : (tensor<20xi32>, tensor<i32>) -> tensor<1xi32>
    %twice = stablehlo.add %last, %last : tensor<1xi32>
    %next = stablehlo.dynamic_update_slice %y, %twice, %i : (tensor<20xi32>, tensor<1xi32>, tensor<i32>) -> tensor<20xi32>
    %after = stablehlo.add %i, %step : tensor<i32>
    stablehlo.return %after, %next : tensor<i32>, tensor<20xi32>
  }
  return %r#1 : tensor<20xi32>
}
