/* The preludes, which define for OpenCL and for CUDA the words that the kernels are written in. */
#include "backends/gpu/source.h"

static const char opencl[] =
    "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
    "#pragma OPENCL FP_CONTRACT OFF\n"
    "typedef long i64;\n"
    "typedef ulong u64;\n"
    "#define KERNEL(size) __kernel __attribute__((reqd_work_group_size(size, 1, 1))) void\n"
    "#define GLOBAL __global\n"
    "#define CONSTANT __constant\n"
    "#define TABLE __constant\n"
    "#define LOCAL __local\n"
    "#define ARRAY(i) __global char *base##i, i64 offset##i\n"
    "#define ADDRESS(i) (base##i + offset##i)\n"
    "#define LANE ((int)get_local_id(0))\n"
    "#define GROUP ((i64)get_group_id(0))\n"
    "#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)\n"
    "#define SHUFFLES(distance) 0\n"
    "#define SHUFFLE(x, distance) (x)\n"
    "#define F32_OF(x) as_float((int)(x))\n"
    "#define F64_OF(x) as_double((i64)(x))\n"
    "#define I32_OF(x) as_int(x)\n"
    "#define I64_OF(x) as_long(x)\n"
    "float from_half(int x) { ushort bits = (ushort)x; return vload_half(0, (const half *)&bits); }\n"
    "int to_half(float x) { ushort bits; vstore_half_rte(x, 0, (half *)&bits); return bits; }\n";

static const char cuda[] = "typedef long long i64;\n"
                           "typedef unsigned long long u64;\n"
                           "#define KERNEL(size) extern \"C\" __global__ __launch_bounds__(size) void\n"
                           "#define GLOBAL\n"
                           "#define CONSTANT const\n"
                           "#define TABLE __device__ const\n"
                           "#define LOCAL __shared__\n"
                           "#define ARRAY(i) char *base##i\n"
                           "#define ADDRESS(i) base##i\n"
                           "#define LANE ((int)threadIdx.x)\n"
                           "#define GROUP ((i64)blockIdx.x)\n"
                           "#define BARRIER __syncthreads()\n"
                           "#define SHUFFLES(distance) ((distance) < 32)\n"
                           "#define SHUFFLE(x, distance) __shfl_xor_sync(0xFFFFFFFFu, x, distance)\n"
                           "#define F32_OF(x) __int_as_float((int)(x))\n"
                           "#define F64_OF(x) __longlong_as_double((i64)(x))\n"
                           "#define I32_OF(x) __float_as_int(x)\n"
                           "#define I64_OF(x) __double_as_longlong(x)\n"
                           "static __device__ float from_half(int x) {\n"
                           "  float y; asm(\"cvt.f32.f16 %0, %1;\" : \"=f\"(y) : \"h\"((unsigned short)x)); return y;\n"
                           "}\n"
                           "static __device__ int to_half(float x) {\n"
                           "  unsigned short y; asm(\"cvt.rn.f16.f32 %0, %1;\" : \"=h\"(y) : \"f\"(x)); return y;\n"
                           "}\n";

static const char shared[] =
    "typedef int i32;\n"
    "typedef unsigned char u8;\n"
    "typedef unsigned short u16;\n"
    "typedef unsigned int u32;\n"
    "typedef float f32;\n"
    "typedef double f64;\n"
    "typedef union { u64 bits; u8 as_u8; u16 as_u16; i32 as_i32; i64 as_i64; f32 as_f32; f64 as_f64; } Element;\n"
    "#define SWAP(y, x, distance, cells) \\\n"
    "  if (SHUFFLES(distance)) y = SHUFFLE(x, distance); \\\n"
    "  else { cells[LANE] = x; BARRIER; y = cells[LANE ^ distance]; BARRIER; }\n";

frit_str frit_gpu_source(frit_arena *arena, frit_gpu_kind dialect, frit_str kernels) {
    frit_text text = {.arena = arena};
    frit_text_printf(&text, "%s%s", dialect == FRIT_CUDA ? cuda : opencl, shared);
    frit_text_append(&text, kernels);
    return frit_text_str(&text);
}

void frit_begin_gpu_kernel(frit_text *text, int number, int array_count, int group_size) {
    frit_text_printf(text, "\nKERNEL(%d) k%d(", group_size, number);
    for (int i = 0; i < array_count; i++)
        frit_text_printf(text, "%sARRAY(%d)", i ? ", " : "", i);
    frit_text_printf(text, ") {\n");
}
