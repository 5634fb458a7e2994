// cuBLAS's GEMM by its definition, so that the way in which it is called can be tested.
#include <library_types.h>

#include <complex>

#include "../ptx/thread.h"
#include "standin.h"

namespace {

using Number = std::complex<long double>;

constexpr int BLAS_INVALID_VALUE = 7, BLAS_CONJUGATE = 2;

struct Element {
    ptx::Type part;
    bool is_complex = false;

    int bytes() const { return part.bytes() * (is_complex ? 2 : 1); }

    long double read_part(const char *from) const
    {
        ptx::u64 bits = 0;
        memcpy(&bits, from, part.bytes());
        return part.is_float() ? ptx::decode(bits, part) : ptx::extend(bits, part);
    }

    void write_part(char *to, long double value) const
    {
        ptx::u64 bits = part.is_float() ? ptx::encode(value, part) : ptx::u64(std::int64_t(value));
        memcpy(to, &bits, part.bytes());
    }

    Number read(const char *from) const
    {
        return {read_part(from), is_complex ? read_part(from + part.bytes()) : 0};
    }

    void write(char *to, Number value) const
    {
        write_part(to, value.real());
        if (is_complex)
            write_part(to + part.bytes(), value.imag());
    }
};

const std::map<int, Element> ELEMENTS{
    {CUDA_R_16F, {{'f', 16}}},       {CUDA_R_16BF, {{'g', 16}}},      {CUDA_R_32F, {{'f', 32}}},
    {CUDA_R_64F, {{'f', 64}}},       {CUDA_R_8I, {{'s', 8}}},         {CUDA_R_32I, {{'s', 32}}},
    {CUDA_C_32F, {{'f', 32}, true}}, {CUDA_C_64F, {{'f', 64}, true}},
};
const std::map<int, ptx::Type> COMPUTE_TYPES{
    {64, {'f', 16}}, {68, {'f', 32}}, {70, {'f', 64}}, {72, {'s', 32}}};

struct Matrix {
    char *start;
    Element element;
    long leading, stride;
    int operation = 0;

    bool holds(int rows, int columns) const
    {
        return leading >= std::max(operation ? columns : rows, 1);
    }

    char *at(long batch, long row, long column) const
    {
        long index = batch * stride + (operation ? column + row * leading : row + column * leading);
        char *address = start + index * element.bytes();
        if (!ptx::is_allocated(ptx::u64(address), element.bytes()))
            throw ptx::Fault{ptx::ILLEGAL_ADDRESS, "cuBLAS was sent outside every allocation"};
        return address;
    }

    Number read(long batch, long row, long column) const
    {
        Number value = element.read(at(batch, row, column));
        return operation == BLAS_CONJUGATE ? std::conj(value) : value;
    }
};

}  // namespace

extern "C" {

int cublasCreate_v2(CUstream **handle)
{
    return succeed([&] { *handle = new CUstream(); }) != CUDA_SUCCESS;
}

int cublasSetStream_v2(CUstream *handle, CUstream stream)
{
    *handle = stream;
    return 0;
}

int cublasSetMathMode(CUstream *, int) { return 0; }

int cublasGemmStridedBatchedEx(CUstream *handle, int op_a, int op_b, int m, int n, int k,
                               const char *alpha_bytes, char *a_start, int a_type, int lda,
                               long long stride_a, char *b_start, int b_type, int ldb,
                               long long stride_b, const char *beta_bytes, char *c_start,
                               int c_type, int ldc, long long stride_c, int batches, int compute,
                               int)
{
    Matrix a{a_start, ELEMENTS.at(a_type), lda, stride_a, op_a};
    Matrix b{b_start, ELEMENTS.at(b_type), ldb, stride_b, op_b};
    Matrix c{c_start, ELEMENTS.at(c_type), ldc, stride_c};
    if (!a.holds(m, k) || !b.holds(k, n) || !c.holds(m, n))
        return BLAS_INVALID_VALUE;
    Element scalar{COMPUTE_TYPES.at(compute), c.element.is_complex};
    Number alpha = scalar.read(alpha_bytes), beta = scalar.read(beta_bytes), zero;
    return submit(*handle, [=] {
        for (long index = 0; index < long(batches) * n * m; index++) {
            long row = index % m, column = index / m % n, batch = index / m / n;
            Number sum;
            for (int depth = 0; alpha != zero && depth < k; depth++)
                sum += a.read(batch, row, depth) * b.read(batch, depth, column);
            Number kept = beta == zero ? zero : beta * c.read(batch, row, column);
            c.element.write(c.at(batch, row, column), alpha * sum + kept);
        }
    });
}

int cublasGemmEx(CUstream *handle, int op_a, int op_b, int m, int n, int k, const char *alpha,
                 char *a, int a_type, int lda, char *b, int b_type, int ldb, const char *beta,
                 char *c, int c_type, int ldc, int compute, int algorithm)
{
    return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, 0, b,
                                      b_type, ldb, 0, beta, c, c_type, ldc, 0, 1, compute,
                                      algorithm);
}
}
