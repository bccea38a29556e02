"""A small user of CUDA, for the emulator's own tests. It starts with a context and a stream on card 0."""

import array
import ctypes
from ctypes import byref, c_float, c_void_p

cuda, nvrtc, cublas, cudnn = map(ctypes.CDLL, ["libcuda.so.1", "libnvrtc.so.13", "libcublasLt.so.13", "libcudnn.so.9"])
nccl = ctypes.CDLL("libnccl.so.2")
ONE, ZERO = byref(c_float(1)), byref(c_float(0))


class RefusedError(Exception):
    pass


def call(function, *arguments):
    """Integers are passed in 64 bits, which also serves for a parameter of 32."""
    if code := function(*(ctypes.c_int64(each) if isinstance(each, int) else each for each in arguments)):
        raise RefusedError(f"{function.__name__} gave {code}")


def make(function, *arguments):
    """Returns what the function writes to its first parameter."""
    call(function, byref(made := c_void_p()), *arguments)
    return made.value


def enter(card):
    """Returns a new stream of that card."""
    call(cuda.cuCtxPushCurrent_v2, make(cuda.cuDevicePrimaryCtxRetain, card))
    return make(cuda.cuStreamCreate, 1)


def allocate(size):
    return make(cuda.cuMemAlloc_v2, size)


def upload(values, code="f"):
    data = array.array(code, values).tobytes()
    call(cuda.cuMemcpyHtoDAsync_v2, address := allocate(len(data)), data, len(data), stream)
    call(cuda.cuStreamSynchronize, stream)
    return address


def download(address, count, code="f", on=None):
    data = ctypes.create_string_buffer(count * array.array(code).itemsize)
    call(cuda.cuMemcpyDtoHAsync_v2, data, address, len(data), on or stream)
    call(cuda.cuStreamSynchronize, on or stream)
    return array.array(code, data.raw).tolist()


def build(body, parameters="char *p", architecture=80):
    """Returns a kernel of at most 64 threads. In its body, `t` is the thread, and `a` is the first array's integers."""
    source = f"""extern "C" __global__ __launch_bounds__(64) void k({parameters}) {{
        int *a = (int *)p, t = threadIdx.x; {body} }}"""
    program = make(nvrtc.nvrtcCreateProgram, source.encode(), b"k.cu", 0, None, None)
    options = (ctypes.c_char_p * 2)(b"--gpu-architecture=sm_%d" % architecture, b"--fmad=false")
    call(nvrtc.nvrtcCompileProgram, program, 2, options)
    call(nvrtc.nvrtcGetCUBINSize, program, byref(size := ctypes.c_size_t()))
    call(nvrtc.nvrtcGetCUBIN, program, cubin := ctypes.create_string_buffer(size.value))
    return make(cuda.cuModuleGetFunction, make(cuda.cuModuleLoadData, cubin), b"k")


def launch(kernel, *arrays, blocks=(1, 1, 1), threads=64):
    values = [c_void_p(each) for each in arrays]
    parameters = (c_void_p * len(values))(*map(ctypes.addressof, values))
    call(cuda.cuLaunchKernel, kernel, *blocks, threads, 1, 1, 0, stream, parameters, None)


def run(body, code="i", **shape):
    """Runs a kernel on 128 fresh words, and returns them."""
    launch(build(body), address := allocate(512), **shape)
    return download(address, 128, code)


def multiply(
    turns=(0, 0), depth=3, leading=(2, 3, 2), strides=(0, 0, 4), count=1, a=None, c=None, compute=68, room=64, shift=0
):
    """Multiplies f32 matrices of 2 rows and of 2 columns. The operands hold 1 to 6."""
    a, b, c = a or upload(range(1, 7)), upload(range(1, 7)), c or allocate(32)
    handle, how = make(cublas.cublasLtCreate), make(cublas.cublasLtMatmulDescCreate, compute, 0)
    shapes, layouts = [(2, depth), (depth, 2), (2, 2)], []
    for i, turn in enumerate(turns):
        call(cublas.cublasLtMatmulDescSetAttribute, how, 3 + i, byref(ctypes.c_int32(turn)), 4)
        shapes[i] = shapes[i][:: -1 if turn else 1]
    for shape, lead, stride in zip(shapes, leading, strides, strict=True):
        layouts.append(make(cublas.cublasLtMatrixLayoutCreate, 0, *shape, lead))
        call(cublas.cublasLtMatrixLayoutSetAttribute, layouts[-1], 5, byref(ctypes.c_int32(count)), 4)
        call(cublas.cublasLtMatrixLayoutSetAttribute, layouts[-1], 6, byref(ctypes.c_int64(stride)), 8)
    (of_a, of_b, of_c), wishes = layouts, make(cublas.cublasLtMatmulPreferenceCreate)
    call(cublas.cublasLtMatmulPreferenceSetAttribute, wishes, 1, byref(ctypes.c_uint64(64)), 8)
    choice, found = ctypes.create_string_buffer(96), byref(ctypes.c_int())
    call(cublas.cublasLtMatmulAlgoGetHeuristic, handle, how, *layouts, of_c, wishes, 1, choice, found)
    operands = ONE, a, of_a, b, of_b, ZERO, c, of_c, c, of_c
    call(cublas.cublasLtMatmul, handle, how, *operands, choice, allocate(512) + shift, room, stream)
    return download(c, 4 * count)


def convolve(taps=(1, 10), mode=1, width=2, padding=0, groups=1, math=3, algorithm=1, room=16, shift=0, in_place=False):
    """The image is the row 1, 2, 3."""
    x, y = (make(cudnn.cudnnCreateTensorDescriptor) for _ in range(2))
    w, window = make(cudnn.cudnnCreateFilterDescriptor), make(cudnn.cudnnCreateConvolutionDescriptor)
    for descriptor, size in (x, 3), (y, width):
        call(cudnn.cudnnSetTensor4dDescriptorEx, descriptor, 0, 1, 1, 1, size, size, size, size, 1)
    call(cudnn.cudnnSetFilter4dDescriptor, w, 0, 0, 1, 1, 1, len(taps))
    call(cudnn.cudnnSetConvolution2dDescriptor, window, 0, padding, 1, 1, 1, 1, mode, 0)
    call(cudnn.cudnnSetConvolutionGroupCount, window, groups)
    call(cudnn.cudnnSetConvolutionMathType, window, math)
    call(cudnn.cudnnSetStream, handle := make(cudnn.cudnnCreate), stream)
    image, workspace = upload([1, 2, 3]), allocate(64) + shift
    result = image if in_place else allocate(4 * width)
    operands = x, image, w, upload(taps), window, algorithm, workspace, room
    call(cudnn.cudnnConvolutionForward, handle, ONE, *operands, ZERO, y, result)
    return download(result, width)


class UniqueId(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_char * 128),)


def add_up(cards=(0, 1), counts=(2, 2)):
    """Sums garbage integers, which are -1, over two ranks."""
    call(nccl.ncclGroupStart)
    for rank, (card, count) in enumerate(zip(cards, counts, strict=True)):
        own, address = enter(card), allocate(8)
        communicator = make(nccl.ncclCommInitRank, 2, UniqueId(), rank)
        call(nccl.ncclAllReduce, address, address, count, 2, 0, communicator, own)
    call(nccl.ncclGroupEnd)
    return download(address, 2, "i", own)


call(cuda.cuInit, 0)
stream = enter(0)
