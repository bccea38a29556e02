// The real sinh and cosh would overflow before the cosine and the sine could scale them down.
// lacks: exponential
module {
  func.func public @main(%arg0: tensor<40xcomplex<f64>>) -> (tensor<40xcomplex<f64>>, tensor<40xcomplex<f64>>) {
    %0 = chlo.sinh %arg0 : tensor<40xcomplex<f64>> -> tensor<40xcomplex<f64>>
    %1 = chlo.cosh %arg0 : tensor<40xcomplex<f64>> -> tensor<40xcomplex<f64>>
    return %0, %1 : tensor<40xcomplex<f64>>, tensor<40xcomplex<f64>>
  }
}
