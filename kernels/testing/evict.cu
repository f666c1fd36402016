// Reads a buffer larger than L2, so that a timed copy finds nothing of its own there and has no
// dirty lines to push out. The buffer holds zeros, which the compiler cannot know.
extern "C" __global__ void evict(stridekit::u64 address) {
    uint4* word = reinterpret_cast<uint4*>(address) + blockIdx.x * blockDim.x + threadIdx.x;
    uint4 value = *word;
    if (value.x & value.y & value.z & value.w) word->x = 0;
}
