// cuBLASLt's product by its definition, so that the way in which it is called can be tested.
#include <library_types.h>

#include <cmath>

#include "../ptx/thread.h"
#include "standin.h"

namespace lt {

constexpr int INVALID_VALUE = 7, TRANSA = 3, PROPOSALS = 2;

struct Layout {
    int type;
    std::uint64_t rows, columns;
    std::int64_t leading;

    double read(const char *start, long row, long column) const
    {
        long index = row + column * leading;
        if (type == CUDA_R_8I)
            return ((const std::int8_t *)start)[index];
        if (type == CUDA_R_32F)
            return ((const float *)start)[index];
        if (type == CUDA_R_16F || type == CUDA_R_16BF)
            return ptx::decode(((const std::uint16_t *)start)[index],
                               {type == CUDA_R_16F ? 'f' : 'g', 16});
        int bits = (unsigned char)start[index], fraction = type == CUDA_R_8F_E4M3 ? 3 : 2;
        int exponent = (bits & 127) >> fraction, bias = (1 << (6 - fraction)) - 1;
        int significand = bits % (1 << fraction) + (exponent ? 1 << fraction : 0);
        return ldexp(bits > 127 ? -significand : significand,
                     std::max(exponent, 1) - bias - fraction);
    }
};

struct Operation {
    int scale_type, transposes_a = 0;
};

struct Proposal {
    std::uint64_t algorithm[8];
    std::size_t workspace_bytes;
    int state;
    float waves;
    int reserved[4];
};

template <class T> int create(T **handle, T value)
{
    *handle = new T(value);
    return 0;
}

template <class T> int destroy(T *handle)
{
    delete handle;
    return 0;
}

extern "C" {

int cublasLtCreate(int **handle) { return create(handle, 0); }
int cublasLtDestroy(int *handle) { return destroy(handle); }
int cublasLtMatmulPreferenceCreate(int **handle) { return create(handle, 0); }
int cublasLtMatmulPreferenceDestroy(int *handle) { return destroy(handle); }
int cublasLtMatmulDescDestroy(Operation *handle) { return destroy(handle); }
int cublasLtMatrixLayoutDestroy(Layout *handle) { return destroy(handle); }

int cublasLtMatmulDescCreate(Operation **handle, int, int scale_type)
{
    return create(handle, {scale_type});
}

int cublasLtMatrixLayoutCreate(Layout **handle, int type, std::uint64_t rows, std::uint64_t columns,
                               std::int64_t leading)
{
    return create(handle, {type, rows, columns, leading});
}

int cublasLtMatmulDescSetAttribute(Operation *operation, int attribute, int *value, size_t bytes)
{
    operation->transposes_a = *value;
    return attribute == TRANSA && bytes == sizeof *value ? 0 : INVALID_VALUE;
}

int cublasLtMatmulPreferenceSetAttribute(int *, int, void *, size_t bytes)
{
    return bytes == sizeof(std::uint64_t) ? 0 : INVALID_VALUE;
}

int cublasLtMatmulAlgoGetHeuristic(int *, Operation *operation, Layout *a, Layout *b, Layout *,
                                   Layout *d, int *, int most, Proposal *proposals, int *count)
{
    if (!operation->transposes_a || a->rows != b->rows || a->columns != d->rows ||
        b->columns != d->columns || operation->scale_type != d->type)
        return INVALID_VALUE;
    for (*count = 0; *count < std::min(most, PROPOSALS); ++*count)
        proposals[*count] = {{std::uint64_t(*count + 1)}};
    return 0;
}

// STANDIN_WRONG_ALGORITHM is the number of one that loses the last term of each sum.
int cublasLtMatmul(int *, Operation *, void *alpha, char *a_start, Layout *a, char *b_start,
                   Layout *b, void *, void *, Layout *, void *d_start, Layout *d,
                   Proposal *proposal, void *workspace, size_t workspace_bytes, CUstream stream)
{
    if (!ptx::is_allocated(ptx::u64(workspace), workspace_bytes))
        return INVALID_VALUE;
    long terms = a->rows - (int(proposal->algorithm[0]) == number_setting("WRONG_ALGORITHM", 0));
    double scale = d->type == CUDA_R_32I ? *(int *)alpha : *(float *)alpha;
    return submit(stream, [=, a = *a, b = *b, d = *d] {
        for (std::uint64_t index = 0; index < d.rows * d.columns; index++) {
            double sum = 0;
            for (long term = 0; term < terms; term++)
                sum += a.read(a_start, term, index % d.rows) * b.read(b_start, term, index / d.rows);
            if (d.type == CUDA_R_32I)
                ((int *)d_start)[index] = scale * sum;
            else
                ((float *)d_start)[index] = scale * sum;
        }
    });
}
}

}  // namespace lt
