// The sum stays in f32 for the quotient. The difference is a result, so its reader gets it rounded.
// once: stablehlo.subtract
// has: (tensor<40xf32>) -> tensor<40xbf16>
module {
  func.func public @main(%x: tensor<40xbf16>, %y: tensor<40xbf16>) -> (tensor<40xbf16>, tensor<40xbf16>) {
    %0 = stablehlo.subtract %x, %y : tensor<40xbf16>
    %1 = stablehlo.add %0, %y : tensor<40xbf16>
    %2 = stablehlo.divide %1, %x : tensor<40xbf16>
    return %0, %2 : tensor<40xbf16>, tensor<40xbf16>
  }
}
