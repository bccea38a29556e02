// The largest of long rows are chosen from blocks. Of equals, the first still wins.
// has: tensor<2x5x3xi32>
module {
  func.func public @main(%arg0: tensor<2x40000xi8>) -> (tensor<2x3xi8>, tensor<2x3xi32>) {
    %c = stablehlo.constant dense<4> : tensor<i32>
    %0 = call @floor_divide(%arg0, %c) : (tensor<2x40000xi8>, tensor<i32>) -> tensor<2x40000xi8>
    %values, %indices = chlo.top_k(%0, k = 3) : tensor<2x40000xi8> -> (tensor<2x3xi8>, tensor<2x3xi32>)
    return %values, %indices : tensor<2x3xi8>, tensor<2x3xi32>
  }
  func.func private @floor_divide(%arg0: tensor<2x40000xi8>, %arg1: tensor<i32>) -> tensor<2x40000xi8> {
    %0 = stablehlo.convert %arg1 : (tensor<i32>) -> tensor<i8>
    %1 = stablehlo.broadcast_in_dim %0, dims = [] : (tensor<i8>) -> tensor<2x40000xi8>
    %2 = stablehlo.divide %arg0, %1 : tensor<2x40000xi8>
    %3 = stablehlo.sign %arg0 : tensor<2x40000xi8>
    %4 = stablehlo.sign %0 : tensor<i8>
    %5 = stablehlo.broadcast_in_dim %4, dims = [] : (tensor<i8>) -> tensor<2x40000xi8>
    %6 = stablehlo.compare NE, %3, %5, SIGNED : (tensor<2x40000xi8>, tensor<2x40000xi8>) -> tensor<2x40000xi1>
    %7 = stablehlo.broadcast_in_dim %0, dims = [] : (tensor<i8>) -> tensor<2x40000xi8>
    %8 = stablehlo.remainder %arg0, %7 : tensor<2x40000xi8>
    %c = stablehlo.constant dense<0> : tensor<i8>
    %9 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i8>) -> tensor<2x40000xi8>
    %10 = stablehlo.compare NE, %8, %9, SIGNED : (tensor<2x40000xi8>, tensor<2x40000xi8>) -> tensor<2x40000xi1>
    %11 = stablehlo.and %6, %10 : tensor<2x40000xi1>
    %c_0 = stablehlo.constant dense<1> : tensor<i8>
    %12 = stablehlo.broadcast_in_dim %c_0, dims = [] : (tensor<i8>) -> tensor<2x40000xi8>
    %13 = stablehlo.subtract %2, %12 : tensor<2x40000xi8>
    %14 = call @_where(%11, %13, %2) : (tensor<2x40000xi1>, tensor<2x40000xi8>, tensor<2x40000xi8>) -> tensor<2x40000xi8>
    return %14 : tensor<2x40000xi8>
  }
  func.func private @_where(%arg0: tensor<2x40000xi1>, %arg1: tensor<2x40000xi8>, %arg2: tensor<2x40000xi8>) -> tensor<2x40000xi8> {
    %0 = stablehlo.select %arg0, %arg1, %arg2 : tensor<2x40000xi1>, tensor<2x40000xi8>
    return %0 : tensor<2x40000xi8>
  }
}
