// Arrays, textures and surfaces. The interpreter has no texture unit: an object is the address of
// a description, which the tests' software_textures.cuh reads in place of the built-in functions.
#include <cstring>

#include "standin.h"

struct CUarray_st {
    CUDA_ARRAY3D_DESCRIPTOR shape;
    std::shared_ptr<char> texels;
};

struct CUmipmappedArray_st {
    std::vector<CUarray> levels;
};

namespace arrays {

struct Level {
    char *texels;
    int size[3], pitch, format, channels, address_mode[3], is_linear, flags;
    float border[4];
};

auto &objects = *new std::map<unsigned long long, std::shared_ptr<char>>;

// Unsigned formats count from 1 and signed ones from 8; half is 16 and float 32.
size_t texel_bytes(CUarray_format format, unsigned channels)
{
    bool is_float = format >= CU_AD_FORMAT_HALF;
    return channels * (is_float ? format / 8 : 1 << (format & 8 ? format - 8 : format - 1));
}

Level level_of(CUarray array)
{
    auto [width, height, depth, format, channels, flags] = array->shape;
    return {array->texels.get(),
            {int(width), std::max(int(height), 1), std::max(int(depth), 1)},
            int(width * texel_bytes(format, channels)),
            format,
            int(channels)};
}

std::vector<Level> levels_of(const CUDA_RESOURCE_DESC &resource)
{
    std::vector<Level> levels;
    if (resource.resType == CU_RESOURCE_TYPE_ARRAY) {
        levels = {level_of(resource.res.array.hArray)};
    } else if (resource.resType == CU_RESOURCE_TYPE_MIPMAPPED_ARRAY) {
        for (CUarray array : resource.res.mipmap.hMipmappedArray->levels)
            levels.push_back(level_of(array));
    } else if (resource.resType == CU_RESOURCE_TYPE_LINEAR) {
        auto [start, format, channels, bytes] = resource.res.linear;
        int width = bytes / texel_bytes(format, channels);
        levels = {{(char *)start, {width, 1, 1}, int(bytes), format, int(channels)}};
    } else {
        auto [start, format, channels, width, height, pitch] = resource.res.pitch2D;
        levels = {{(char *)start, {int(width), int(height), 1}, int(pitch), format, int(channels)}};
    }
    return levels;
}

CUresult create(unsigned long long *object, const std::vector<Level> &levels)
{
    return succeed([&] {
        auto memory = ptx::allocate(levels.size() * sizeof(Level));
        memcpy(memory.get(), levels.data(), levels.size() * sizeof(Level));
        objects[*object = ptx::u64(memory.get())] = memory;
    });
}

CUresult destroy(unsigned long long object)
{
    return succeed([&] { objects.erase(object); });
}

}  // namespace arrays

CUresult cuArray3DCreate(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    if (shape->Depth && !shape->Height && !(shape->Flags & CUDA_ARRAY3D_LAYERED))
        return CUDA_ERROR_INVALID_VALUE;
    return succeed([&] {
        arrays::Level level = arrays::level_of(*array = new CUarray_st{*shape});
        (*array)->texels = ptx::allocate(level.pitch * level.size[1] * level.size[2]);
    });
}

CUresult cuArray3DGetDescriptor(CUDA_ARRAY3D_DESCRIPTOR *shape, CUarray array)
{
    return succeed([&] { *shape = array->shape; });
}

CUresult cuArrayDestroy(CUarray array)
{
    return succeed([&] { delete array; });
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *mipmap, const CUDA_ARRAY3D_DESCRIPTOR *first,
                                unsigned levels)
{
    *mipmap = new CUmipmappedArray_st;
    for (auto shape = *first; levels--; shape.Width /= 2, shape.Height /= 2)
        cuArray3DCreate(&(*mipmap)->levels.emplace_back(), &shape);
    return CUDA_SUCCESS;
}

CUresult cuMipmappedArrayGetLevel(CUarray *array, CUmipmappedArray mipmap, unsigned level)
{
    return succeed([&] { *array = mipmap->levels.at(level); });
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray mipmap)
{
    for (CUarray array : mipmap->levels)
        cuArrayDestroy(array);
    return succeed([&] { delete mipmap; });
}

#define AS_DEVICE_MEMORY(side)                                                                     \
    if (box.side##MemoryType == CU_MEMORYTYPE_ARRAY) {                                             \
        arrays::Level level = arrays::level_of(box.side##Array);                                   \
        if (box.side##Z + box.Depth > size_t(level.size[2]))                                       \
            return CUDA_ERROR_INVALID_VALUE;                                                       \
        box.side##MemoryType = CU_MEMORYTYPE_DEVICE;                                               \
        box.side##Device = CUdeviceptr(level.texels);                                              \
        box.side##Pitch = level.pitch;                                                             \
        box.side##Height = level.size[1];                                                          \
    }

CUresult cuMemcpy3DAsync(const CUDA_MEMCPY3D *request, CUstream stream)
{
    CUDA_MEMCPY3D box = *request;
    AS_DEVICE_MEMORY(src)
    AS_DEVICE_MEMORY(dst)
    return copy_box(&box, stream);
}

CUresult cuMemcpy3D(const CUDA_MEMCPY3D *box) { return cuMemcpy3DAsync(box, nullptr); }

#define SIDE(side)                                                                                 \
    .side##XInBytes = flat->side##XInBytes, .side##Y = flat->side##Y,                              \
    .side##MemoryType = flat->side##MemoryType, .side##Host = flat->side##Host,                    \
    .side##Device = flat->side##Device, .side##Array = flat->side##Array,                          \
    .side##Pitch = flat->side##Pitch, .side##Height = flat->side##Y + flat->Height

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *flat, CUstream stream)
{
    CUDA_MEMCPY3D box{SIDE(src), SIDE(dst), .WidthInBytes = flat->WidthInBytes,
                      .Height = flat->Height, .Depth = 1};
    return cuMemcpy3DAsync(&box, stream);
}

CUresult cuMemcpy2D(const CUDA_MEMCPY2D *flat) { return cuMemcpy2DAsync(flat, nullptr); }

CUresult cuMemcpy2DUnaligned(const CUDA_MEMCPY2D *flat) { return cuMemcpy2D(flat); }

CUresult cuTexObjectCreate(CUtexObject *texture, const CUDA_RESOURCE_DESC *resource,
                           const CUDA_TEXTURE_DESC *sampling, const CUDA_RESOURCE_VIEW_DESC *)
{
    std::vector<arrays::Level> levels = arrays::levels_of(*resource);
    if (sampling->maxMipmapLevelClamp + 1 < levels.size())
        return CUDA_ERROR_NOT_SUPPORTED;
    for (arrays::Level &level : levels) {
        std::copy_n(sampling->addressMode, 3, level.address_mode);
        std::copy_n(sampling->borderColor, 4, level.border);
        level.is_linear = sampling->filterMode;
        level.flags = sampling->flags;
    }
    return arrays::create(texture, levels);
}

CUresult cuSurfObjectCreate(CUsurfObject *surface, const CUDA_RESOURCE_DESC *resource)
{
    if (!(resource->res.array.hArray->shape.Flags & CUDA_ARRAY3D_SURFACE_LDST))
        return CUDA_ERROR_INVALID_VALUE;
    return arrays::create(surface, arrays::levels_of(*resource));
}

CUresult cuTexObjectDestroy(CUtexObject texture) { return arrays::destroy(texture); }

CUresult cuSurfObjectDestroy(CUsurfObject surface) { return arrays::destroy(surface); }

// No array here has a planar format.
CUresult cuArrayGetPlane(CUarray *, CUarray, unsigned)
{
    return in_context([] { return CUDA_ERROR_INVALID_VALUE; });
}
