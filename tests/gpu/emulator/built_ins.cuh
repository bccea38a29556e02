/* What NVRTC gives every program, for the host's C++ compiler. Every compile reads this, so it has little but
 * declarations. The driver's stand-in has the definitions. */

/* A declaration takes up the `extern "C"`, so that the kernel's symbol is mangled. modules.c reads its parameters and
 * its bound from that. */
#define __global__ void emulated_nothing(); __attribute__((visibility("default")))
#define EMULATED_STRING(x) #x
#define __launch_bounds__(most) __attribute__((abi_tag("threads" EMULATED_STRING(most))))
#define __device__
#define __forceinline__ inline
/* Only in a kernel's own body. Far apart, so that an access past one variable does not land in the next. */
#define __shared__ static __attribute__((aligned(1 << 16)))

struct dim3 { unsigned x, y, z; };
extern const dim3 threadIdx, blockIdx, blockDim, gridDim;

extern "C" void emulated_barrier(int site);
extern "C" unsigned long long emulated_shuffle_xor(int site, unsigned mask, unsigned long long bits, unsigned distance);

template <class T> T emulated_shuffle(int site, unsigned mask, T value, unsigned distance) {
    union { unsigned long long bits; T value; } cell = {0};
    cell.value = value;
    cell.bits = emulated_shuffle_xor(site, mask, cell.bits, distance);
    return cell.value;
}

#define __syncthreads() emulated_barrier(__COUNTER__)
#define __shfl_xor_sync(mask, value, distance) emulated_shuffle(__COUNTER__, mask, value, distance)

#define __int_as_float(x) __builtin_bit_cast(float, (int)(x))
#define __float_as_int(x) __builtin_bit_cast(int, (float)(x))
#define __longlong_as_double(x) __builtin_bit_cast(double, (long long)(x))
#define __double_as_longlong(x) __builtin_bit_cast(long long, (double)(x))

#define EMULATED_MATH(name) float name(float) asm("emulated_" #name); extern "C" double name(double);
EMULATED_MATH(sqrt) EMULATED_MATH(rint) EMULATED_MATH(floor) EMULATED_MATH(ceil) EMULATED_MATH(trunc)
float fma(float, float, float) asm("emulated_fma");
extern "C" double fma(double, double, double);

/* nvrtc.c makes these calls of inline PTX: an instruction, and the constraints of its result and its operand. */
float ptx_cvt_f32_f16_f_h(unsigned short) asm("emulated_from_half");
unsigned short ptx_cvt_rn_f16_f32_h_f(float) asm("emulated_to_half");

/* On a card, every f32 result that is a NaN has the bits 0x7FFFFFFF. These assembler macros have each instruction do
 * the same, in a register that the compiler is told to leave alone. The prefix keeps a macro from calling itself. */
#ifdef __x86_64__
asm(R"(
.macro emulated_nan to, later:vararg
  .ifnb \later
    emulated_nan \later
  .else
    movaps \to, %xmm15
    cmpunordps %xmm15, %xmm15
    orps %xmm15, \to
    pslld $31, %xmm15
    xorps %xmm15, \to
  .endif
.endm
.irp op, addss, subss, mulss, divss
  .macro \op operands:vararg
    {load} \op \operands
    emulated_nan \operands
  .endm
.endr
)");
#endif
