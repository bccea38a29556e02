// Computing each value where it is wanted would double the work at every step.
module {
  func.func public @main(%arg0: tensor<50xi32>) -> (tensor<50xi32>) {
    %0 = stablehlo.slice %arg0 [1:50] : (tensor<50xi32>) -> tensor<49xi32>
    %1 = stablehlo.slice %arg0 [0:1] : (tensor<50xi32>) -> tensor<1xi32>
    %2 = stablehlo.concatenate %0, %1, dim = 0 : (tensor<49xi32>, tensor<1xi32>) -> tensor<50xi32>
    %3 = stablehlo.add %2, %arg0 : tensor<50xi32>
    %4 = stablehlo.slice %3 [1:50] : (tensor<50xi32>) -> tensor<49xi32>
    %5 = stablehlo.slice %3 [0:1] : (tensor<50xi32>) -> tensor<1xi32>
    %6 = stablehlo.concatenate %4, %5, dim = 0 : (tensor<49xi32>, tensor<1xi32>) -> tensor<50xi32>
    %7 = stablehlo.add %6, %3 : tensor<50xi32>
    %8 = stablehlo.slice %7 [1:50] : (tensor<50xi32>) -> tensor<49xi32>
    %9 = stablehlo.slice %7 [0:1] : (tensor<50xi32>) -> tensor<1xi32>
    %10 = stablehlo.concatenate %8, %9, dim = 0 : (tensor<49xi32>, tensor<1xi32>) -> tensor<50xi32>
    %11 = stablehlo.add %10, %7 : tensor<50xi32>
    %12 = stablehlo.slice %11 [1:50] : (tensor<50xi32>) -> tensor<49xi32>
    %13 = stablehlo.slice %11 [0:1] : (tensor<50xi32>) -> tensor<1xi32>
    %14 = stablehlo.concatenate %12, %13, dim = 0 : (tensor<49xi32>, tensor<1xi32>) -> tensor<50xi32>
    %15 = stablehlo.add %14, %11 : tensor<50xi32>
    %16 = stablehlo.slice %15 [1:50] : (tensor<50xi32>) -> tensor<49xi32>
    %17 = stablehlo.slice %15 [0:1] : (tensor<50xi32>) -> tensor<1xi32>
    %18 = stablehlo.concatenate %16, %17, dim = 0 : (tensor<49xi32>, tensor<1xi32>) -> tensor<50xi32>
    %19 = stablehlo.add %18, %15 : tensor<50xi32>
    %20 = stablehlo.slice %19 [1:50] : (tensor<50xi32>) -> tensor<49xi32>
    %21 = stablehlo.slice %19 [0:1] : (tensor<50xi32>) -> tensor<1xi32>
    %22 = stablehlo.concatenate %20, %21, dim = 0 : (tensor<49xi32>, tensor<1xi32>) -> tensor<50xi32>
    %23 = stablehlo.add %22, %19 : tensor<50xi32>
    %24 = stablehlo.slice %23 [1:50] : (tensor<50xi32>) -> tensor<49xi32>
    %25 = stablehlo.slice %23 [0:1] : (tensor<50xi32>) -> tensor<1xi32>
    %26 = stablehlo.concatenate %24, %25, dim = 0 : (tensor<49xi32>, tensor<1xi32>) -> tensor<50xi32>
    %27 = stablehlo.add %26, %23 : tensor<50xi32>
    %28 = stablehlo.slice %27 [1:50] : (tensor<50xi32>) -> tensor<49xi32>
    %29 = stablehlo.slice %27 [0:1] : (tensor<50xi32>) -> tensor<1xi32>
    %30 = stablehlo.concatenate %28, %29, dim = 0 : (tensor<49xi32>, tensor<1xi32>) -> tensor<50xi32>
    %31 = stablehlo.add %30, %27 : tensor<50xi32>
    %32 = stablehlo.slice %31 [1:50] : (tensor<50xi32>) -> tensor<49xi32>
    %33 = stablehlo.slice %31 [0:1] : (tensor<50xi32>) -> tensor<1xi32>
    %34 = stablehlo.concatenate %32, %33, dim = 0 : (tensor<49xi32>, tensor<1xi32>) -> tensor<50xi32>
    %35 = stablehlo.add %34, %31 : tensor<50xi32>
    %36 = stablehlo.slice %35 [1:50] : (tensor<50xi32>) -> tensor<49xi32>
    %37 = stablehlo.slice %35 [0:1] : (tensor<50xi32>) -> tensor<1xi32>
    %38 = stablehlo.concatenate %36, %37, dim = 0 : (tensor<49xi32>, tensor<1xi32>) -> tensor<50xi32>
    %39 = stablehlo.add %38, %35 : tensor<50xi32>
    %40 = stablehlo.slice %39 [1:50] : (tensor<50xi32>) -> tensor<49xi32>
    %41 = stablehlo.slice %39 [0:1] : (tensor<50xi32>) -> tensor<1xi32>
    %42 = stablehlo.concatenate %40, %41, dim = 0 : (tensor<49xi32>, tensor<1xi32>) -> tensor<50xi32>
    %43 = stablehlo.add %42, %39 : tensor<50xi32>
    %44 = stablehlo.slice %43 [1:50] : (tensor<50xi32>) -> tensor<49xi32>
    %45 = stablehlo.slice %43 [0:1] : (tensor<50xi32>) -> tensor<1xi32>
    %46 = stablehlo.concatenate %44, %45, dim = 0 : (tensor<49xi32>, tensor<1xi32>) -> tensor<50xi32>
    %47 = stablehlo.add %46, %43 : tensor<50xi32>
    %48 = stablehlo.slice %47 [1:50] : (tensor<50xi32>) -> tensor<49xi32>
    %49 = stablehlo.slice %47 [0:1] : (tensor<50xi32>) -> tensor<1xi32>
    %50 = stablehlo.concatenate %48, %49, dim = 0 : (tensor<49xi32>, tensor<1xi32>) -> tensor<50xi32>
    %51 = stablehlo.add %50, %47 : tensor<50xi32>
    %52 = stablehlo.slice %51 [1:50] : (tensor<50xi32>) -> tensor<49xi32>
    %53 = stablehlo.slice %51 [0:1] : (tensor<50xi32>) -> tensor<1xi32>
    %54 = stablehlo.concatenate %52, %53, dim = 0 : (tensor<49xi32>, tensor<1xi32>) -> tensor<50xi32>
    %55 = stablehlo.add %54, %51 : tensor<50xi32>
    %56 = stablehlo.slice %55 [1:50] : (tensor<50xi32>) -> tensor<49xi32>
    %57 = stablehlo.slice %55 [0:1] : (tensor<50xi32>) -> tensor<1xi32>
    %58 = stablehlo.concatenate %56, %57, dim = 0 : (tensor<49xi32>, tensor<1xi32>) -> tensor<50xi32>
    %59 = stablehlo.add %58, %55 : tensor<50xi32>
    %60 = stablehlo.slice %59 [1:50] : (tensor<50xi32>) -> tensor<49xi32>
    %61 = stablehlo.slice %59 [0:1] : (tensor<50xi32>) -> tensor<1xi32>
    %62 = stablehlo.concatenate %60, %61, dim = 0 : (tensor<49xi32>, tensor<1xi32>) -> tensor<50xi32>
    %63 = stablehlo.add %62, %59 : tensor<50xi32>
    %64 = stablehlo.slice %63 [1:50] : (tensor<50xi32>) -> tensor<49xi32>
    %65 = stablehlo.slice %63 [0:1] : (tensor<50xi32>) -> tensor<1xi32>
    %66 = stablehlo.concatenate %64, %65, dim = 0 : (tensor<49xi32>, tensor<1xi32>) -> tensor<50xi32>
    %67 = stablehlo.add %66, %63 : tensor<50xi32>
    %68 = stablehlo.slice %67 [1:50] : (tensor<50xi32>) -> tensor<49xi32>
    %69 = stablehlo.slice %67 [0:1] : (tensor<50xi32>) -> tensor<1xi32>
    %70 = stablehlo.concatenate %68, %69, dim = 0 : (tensor<49xi32>, tensor<1xi32>) -> tensor<50xi32>
    %71 = stablehlo.add %70, %67 : tensor<50xi32>
    %72 = stablehlo.slice %71 [1:50] : (tensor<50xi32>) -> tensor<49xi32>
    %73 = stablehlo.slice %71 [0:1] : (tensor<50xi32>) -> tensor<1xi32>
    %74 = stablehlo.concatenate %72, %73, dim = 0 : (tensor<49xi32>, tensor<1xi32>) -> tensor<50xi32>
    %75 = stablehlo.add %74, %71 : tensor<50xi32>
    %76 = stablehlo.slice %75 [1:50] : (tensor<50xi32>) -> tensor<49xi32>
    %77 = stablehlo.slice %75 [0:1] : (tensor<50xi32>) -> tensor<1xi32>
    %78 = stablehlo.concatenate %76, %77, dim = 0 : (tensor<49xi32>, tensor<1xi32>) -> tensor<50xi32>
    %79 = stablehlo.add %78, %75 : tensor<50xi32>
    %80 = stablehlo.slice %79 [1:50] : (tensor<50xi32>) -> tensor<49xi32>
    %81 = stablehlo.slice %79 [0:1] : (tensor<50xi32>) -> tensor<1xi32>
    %82 = stablehlo.concatenate %80, %81, dim = 0 : (tensor<49xi32>, tensor<1xi32>) -> tensor<50xi32>
    %83 = stablehlo.add %82, %79 : tensor<50xi32>
    %84 = stablehlo.slice %83 [1:50] : (tensor<50xi32>) -> tensor<49xi32>
    %85 = stablehlo.slice %83 [0:1] : (tensor<50xi32>) -> tensor<1xi32>
    %86 = stablehlo.concatenate %84, %85, dim = 0 : (tensor<49xi32>, tensor<1xi32>) -> tensor<50xi32>
    %87 = stablehlo.add %86, %83 : tensor<50xi32>
    %88 = stablehlo.slice %87 [1:50] : (tensor<50xi32>) -> tensor<49xi32>
    %89 = stablehlo.slice %87 [0:1] : (tensor<50xi32>) -> tensor<1xi32>
    %90 = stablehlo.concatenate %88, %89, dim = 0 : (tensor<49xi32>, tensor<1xi32>) -> tensor<50xi32>
    %91 = stablehlo.add %90, %87 : tensor<50xi32>
    %92 = stablehlo.slice %91 [1:50] : (tensor<50xi32>) -> tensor<49xi32>
    %93 = stablehlo.slice %91 [0:1] : (tensor<50xi32>) -> tensor<1xi32>
    %94 = stablehlo.concatenate %92, %93, dim = 0 : (tensor<49xi32>, tensor<1xi32>) -> tensor<50xi32>
    %95 = stablehlo.add %94, %91 : tensor<50xi32>
    return %95 : tensor<50xi32>
  }
}
