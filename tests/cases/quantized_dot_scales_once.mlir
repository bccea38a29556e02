// A quantized dot multiplies the stored integers, corrects for the zero point, and scales once.
// once: stablehlo.dot_general
// has: tensor<24xi32>
// lacks: stablehlo.divide
!x = tensor<32x64x!quant.uniform<i8:f32, 0.5:-3>>
!w = tensor<64x24x!quant.uniform<i8<-127:127>:f32, 0.25>>
!y = tensor<32x24x!quant.uniform<u8:f32, 64.0:128>>
func.func @main(%x: !x, %w: !w) -> !y {
  %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (!x, !w) -> !y
  return %y : !y
}
