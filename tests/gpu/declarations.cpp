// Compiles only if fabscope's declarations are the vendors' own. Give one of -DWITH_CUDA, -DWITH_HIP and
// -DWITH_HSA.
#include <type_traits>

#include "vendor_calls.hpp"

// As the calling convention sees a type.
template <class Type>
struct Passed {
  using Seen = std::conditional_t<std::is_enum_v<Type>, int, Type>;
};
template <class Target>
struct Passed<Target**> {
  using Seen = std::conditional_t<std::is_class_v<Target>, void**, Target**>;
};
template <class Target>
struct Passed<Target*> {
  using Seen = std::conditional_t<std::is_class_v<Target>, void*, Target*>;
};
template <class Result, class... Parameters>
struct Passed<Result(Parameters...)> {
  static_assert(sizeof(Result) == sizeof(int));
  using Seen = int(typename Passed<Parameters>::Seen...);
};

#define CHECK(need, member, symbol, ...) \
  static_assert(std::is_same_v<Passed<decltype(symbol)>::Seen, int(__VA_ARGS__)>, #symbol);
// HIP overloads a few names for C++.
#define CHECK_OVERLOADED(need, member, symbol, ...) static_assert(has<int(__VA_ARGS__)>(symbol), #symbol);

using namespace fabscope::gpu;

#ifdef WITH_CUDA
#include <cuda.h>
FABSCOPE_CUDA_CALLS(CHECK)
static_assert(no_device_status == CUDA_ERROR_NO_DEVICE);
static_assert(cuda_attribute_integrated == CU_DEVICE_ATTRIBUTE_INTEGRATED);
static_assert(cuda_attribute_dma_buf == CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED);
static_assert(cuda_pointer_sync_memops == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
static_assert(cuda_handle_dma_buf == CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD);
#endif

#ifdef WITH_HIP
#include <hip/hip_runtime_api.h>
template <class Wanted, class Result, class... Parameters>
constexpr bool has(Result (* /*function*/)(Parameters...)) {
  return std::is_same_v<typename Passed<Result(Parameters...)>::Seen, Wanted>;
}
#define hipMalloc static_cast<hipError_t (*)(void**, size_t)>(hipMalloc)
FABSCOPE_HIP_CALLS(CHECK_OVERLOADED)
static_assert(no_device_status == hipErrorNoDevice);
static_assert(hip_copy_to_device == hipMemcpyHostToDevice);
static_assert(hip_copy_to_host == hipMemcpyDeviceToHost);
#endif

#ifdef WITH_HSA
#include <hsa/hsa_ext_amd.h>
FABSCOPE_HSA_CALLS(CHECK)
#endif
