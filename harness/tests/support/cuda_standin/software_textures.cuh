// Textures, surfaces and clusters of one block in plain CUDA C, which the interpreter can run.
// The formulas are those of the Programming Guide's appendix "Texture Fetching".

struct Level {
    char *texels;
    int size[3], pitch, format, channels, address_mode[3], is_linear, flags;
    float border[4];
};

enum { WRAP, CLAMP, MIRROR, BORDER };
enum { AS_INTEGER = 1, NORMALIZED = 2, HALF = 0x10, FLOAT = 0x20 };

__device__ __noinline__ double component(const Level &level, const int *at, int channel)
{
    char *row = level.texels + (at[2] * level.size[1] + at[1]) * level.pitch;
    int index = at[0] * level.channels + channel;
    int bytes = 1 << (level.format & 8 ? level.format - 8 : level.format - 1 & 3);
    if (level.format == FLOAT)
        return ((float *)row)[index];
    if (level.format == HALF) {
        float value;
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(((ushort *)row)[index]));
        return value;
    }
    double value = bytes == 1   ? ((uchar *)row)[index]
                   : bytes == 2 ? ((ushort *)row)[index]
                                : ((uint *)row)[index];
    double range = 1l << 8 * bytes;
    bool is_signed = level.format & 8;
    if (is_signed && value >= range / 2)
        value -= range;
    if (level.flags & AS_INTEGER || bytes == 4)
        return value;
    return fmax(value / ((is_signed ? range / 2 : range) - 1), -1.0);
}

__device__ __noinline__ double filtered(const Level &level, int axes, const float *point, int channel)
{
    double sum = 0;
    for (int corner = 0; corner < (level.is_linear ? 1 << axes : 1); corner++) {
        int at[3] = {0, 0, (int)point[2]};
        double weight = 1;
        bool is_border = false;
        for (int axis = 0; axis < axes; axis++) {
            int size = level.size[axis], mode = level.address_mode[axis];
            float x = point[axis] * (level.flags & NORMALIZED ? size : 1) - 0.5f * level.is_linear;
            int i = (int)floorf(x) + (corner >> axis & 1);
            float alpha = rintf((x - floorf(x)) * 256) / 256;
            weight *= !level.is_linear ? 1 : corner >> axis & 1 ? alpha : 1 - alpha;
            int turned = (i + 64 * size) % (2 * size);
            is_border |= mode == BORDER && (i < 0 || i >= size);
            at[axis] = mode == WRAP     ? turned % size
                       : mode == MIRROR ? min(turned, 2 * size - 1 - turned)
                                        : min(max(i, 0), size - 1);
        }
        sum += weight * (is_border ? level.border[channel] : component(level, at, channel));
    }
    return sum;
}

template <class T> __device__ T fetch(ulong object, int axes, float x, float y, float z, int lod = 0)
{
    const Level &level = ((const Level *)object)[lod];
    float point[3] = {x, y, z};
    double c[4] = {};
    for (int channel = 0; channel < level.channels; channel++)
        c[channel] = filtered(level, axes, point, channel);
    using Part = decltype(T::x);
    return {Part(c[0]), Part(c[1]), Part(c[2]), Part(c[3])};
}

#define TEXTURE(name, arguments, ...)                                                              \
    template <class T> __device__ T soft_##name arguments { return fetch<T>(t, __VA_ARGS__); }
TEXTURE(tex1Dfetch, (ulong t, int x), 1, x, 0, 0)
TEXTURE(tex1D, (ulong t, float x), 1, x, 0, 0)
TEXTURE(tex2D, (ulong t, float x, float y), 2, x, y, 0)
TEXTURE(tex3D, (ulong t, float x, float y, float z), 3, x, y, z)
TEXTURE(tex1DLayered, (ulong t, float x, int layer), 1, x, 0, layer)
TEXTURE(tex2DLayered, (ulong t, float x, float y, int layer), 2, x, y, layer)
TEXTURE(tex2DLod, (ulong t, float x, float y, float lod), 2, x, y, 0, lod)

// Null where the place lies outside, which is the zero boundary mode.
template <class T> __device__ T *place(ulong object, int x_bytes, int y, int z)
{
    const Level &level = *(const Level *)object;
    if (x_bytes < 0 || x_bytes >= level.pitch || y >= level.size[1] || z >= level.size[2])
        return nullptr;
    return (T *)(level.texels + (z * level.size[1] + y) * level.pitch + x_bytes);
}

#define SURFACE(name, y, z, ...)                                                                   \
    template <class T> __device__ T soft_##name##read(ulong s, __VA_ARGS__, int)                   \
    {                                                                                              \
        return place<T>(s, x, y, z) ? *place<T>(s, x, y, z) : T();                                 \
    }                                                                                              \
    template <class T> __device__ void soft_##name##write(T value, ulong s, __VA_ARGS__, int)      \
    {                                                                                              \
        if (place<T>(s, x, y, z))                                                                  \
            *place<T>(s, x, y, z) = value;                                                         \
    }
SURFACE(surf1D, 0, 0, int x)
SURFACE(surf2D, y, 0, int x, int y)
SURFACE(surf3D, y, z, int x, int y, int z)
SURFACE(surf1DLayered, 0, z, int x, int z)
SURFACE(surf2DLayered, y, z, int x, int y, int z)

#define __cluster_barrier_arrive()
#define __cluster_barrier_wait() __syncthreads()
#define __clusterRelativeBlockRank() 0
#define __clusterSizeInBlocks() 1
#define __cluster_map_shared_rank(address, rank) ((address) + (rank))
