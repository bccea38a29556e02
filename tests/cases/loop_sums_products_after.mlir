// A loop transposes its weights once, and the products that it sums are one dot after it.
// has: (tensor<8x5x32xf32>, tensor<8x5x32xf32>) -> tensor<32x32xf32>
// once: stablehlo.transpose
// has: frit.unset
module {
  func.func public @main(%arg0: tensor<8x5x32xf32>, %arg1: tensor<32x32xf32>) -> (tensor<5x32xf32>, tensor<32x32xf32>) {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<5x32xf32>
    %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %1 = stablehlo.broadcast_in_dim %cst_0, dims = [] : (tensor<f32>) -> tensor<32x32xf32>
    %c = stablehlo.constant dense<0> : tensor<i32>
    %2:5 = stablehlo.while(%iterArg = %arg0, %iterArg_1 = %arg1, %iterArg_2 = %c, %iterArg_3 = %0, %iterArg_4 = %1) : tensor<8x5x32xf32>, tensor<32x32xf32>, tensor<i32>, tensor<5x32xf32>, tensor<32x32xf32>
    cond {
      %c_5 = stablehlo.constant dense<8> : tensor<i32>
      %3 = stablehlo.compare LT, %iterArg_2, %c_5, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %3 : tensor<i1>
    } do {
      %3 = func.call @dynamic_index_in_dim(%iterArg, %iterArg_2) : (tensor<8x5x32xf32>, tensor<i32>) -> tensor<5x32xf32>
      %4:2 = func.call @closed_call(%iterArg_1, %iterArg_3, %iterArg_4, %3) : (tensor<32x32xf32>, tensor<5x32xf32>, tensor<32x32xf32>, tensor<5x32xf32>) -> (tensor<5x32xf32>, tensor<32x32xf32>)
      %c_5 = stablehlo.constant dense<1> : tensor<i32>
      %5 = stablehlo.add %iterArg_2, %c_5 : tensor<i32>
      stablehlo.return %iterArg, %iterArg_1, %5, %4#0, %4#1 : tensor<8x5x32xf32>, tensor<32x32xf32>, tensor<i32>, tensor<5x32xf32>, tensor<32x32xf32>
    }
    return %2#3, %2#4 : tensor<5x32xf32>, tensor<32x32xf32>
  }
  func.func private @dynamic_index_in_dim(%arg0: tensor<8x5x32xf32>, %arg1: tensor<i32>) -> tensor<5x32xf32> {
    %c = stablehlo.constant dense<0> : tensor<i32>
    %c_0 = stablehlo.constant dense<0> : tensor<i32>
    %0 = stablehlo.dynamic_slice %arg0, %arg1, %c, %c_0, sizes = [1, 5, 32] : (tensor<8x5x32xf32>, tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<1x5x32xf32>
    %1 = stablehlo.reshape %0 : (tensor<1x5x32xf32>) -> tensor<5x32xf32>
    return %1 : tensor<5x32xf32>
  }
  func.func private @closed_call(%arg0: tensor<32x32xf32>, %arg1: tensor<5x32xf32>, %arg2: tensor<32x32xf32>, %arg3: tensor<5x32xf32>) -> (tensor<5x32xf32>, tensor<32x32xf32>) {
    %0 = stablehlo.transpose %arg0, dims = [1, 0] : (tensor<32x32xf32>) -> tensor<32x32xf32>
    %1 = stablehlo.dot_general %arg3, %0, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<5x32xf32>, tensor<32x32xf32>) -> tensor<5x32xf32>
    %2 = stablehlo.subtract %1, %arg1 : tensor<5x32xf32>
    %3 = stablehlo.dot_general %arg3, %2, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<5x32xf32>, tensor<5x32xf32>) -> tensor<32x32xf32>
    %4 = stablehlo.add %arg2, %3 : tensor<32x32xf32>
    return %2, %4 : tensor<5x32xf32>, tensor<32x32xf32>
  }
}
