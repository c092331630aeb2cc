#include <infiniband/verbs.h>
#include <sys/mman.h>

// The mapping stays to the end of the process.
ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova, int fd, int access) {
  void* pages = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED, fd, static_cast<off_t>(offset));
  return pages == MAP_FAILED ? nullptr : ibv_reg_mr_iova2(pd, pages, length, iova, access);
}
