// portable.mlir.bc is this module, as jaxlib's serialize_portable_artifact(text, "1.17.0", True) writes it.
module @portable attributes {mhlo.num_partitions = 1 : i32} {
  sdy.mesh @mesh = <["a"=1]>
  func.func @main(%x: tensor<9xf32> {jax.buffer_donor = true}, %n: tensor<i32>) -> tensor<9xf32> {
    %mask = stablehlo.constant dense<[true, false, true, true, false, false, false, false, true]> : tensor<9xi1>
    %two = stablehlo.constant dense<2.0> : tensor<9xf32>
    %zero = stablehlo.constant dense<0> : tensor<i32>
    %0 = sdy.sharding_constraint %x <@mesh, [{"a"}]> : tensor<9xf32>
    %1:2 = stablehlo.while(%i = %zero, %v = %0) : tensor<i32>, tensor<9xf32> cond {
      %go = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %go : tensor<i1>
    } do {
      %next = func.call @increment(%i) : (tensor<i32>) -> tensor<i32>
      %w = stablehlo.select %mask, %v, %two : tensor<9xi1>, tensor<9xf32>
      stablehlo.return %next, %w : tensor<i32>, tensor<9xf32>
    }
    %2 = stablehlo.tanh %1#1 : tensor<9xf32> loc("jit(f)/tanh"(callsite("f"("model.py":12:8 to :20) at "run.py":3:0)))
    return %2 : tensor<9xf32>
  }
  func.func private @increment(%i: tensor<i32>) -> tensor<i32> {
    %one = stablehlo.constant dense<1> : tensor<i32>
    %0 = stablehlo.add %i, %one : tensor<i32>
    return %0 : tensor<i32>
  }
}
