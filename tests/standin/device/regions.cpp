// Registering memory: the host's, and a stub GPU's either way.
#include <sys/mman.h>
#include <unistd.h>

#include "objects.hpp"

#undef ibv_reg_mr

namespace standin {
namespace {

const Quirks& quirks_behind(ibv_pd* domain) { return context_of(domain->context).adapter().quirks(); }

bool can_grant(const Quirks& quirks, size_t length, unsigned access) {
  const bool changed_remotely = (access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) != 0;
  return length > 0 && (!changed_remotely || (access & IBV_ACCESS_LOCAL_WRITE) != 0) &&
         ((access & IBV_ACCESS_REMOTE_ATOMIC) == 0 || quirks.no_atomics == 0) &&
         ((access & IBV_ACCESS_RELAXED_ORDERING) == 0 || quirks.no_relaxed_ordering == 0);
}

ibv_mr* add_region(ibv_pd* domain, const RegionRecord& record) {
  const uint32_t key = fabric().regions.add(record);
  ++domain_of(domain).users;
  return new ibv_mr{domain->context,      domain, reinterpret_cast<void*>(record.address),
                    record.length,        key,    key,
                    key | remote_key_mark};
}

ibv_mr* add_gpu_region(ibv_pd* domain, int file, uint64_t offset, size_t length, uint64_t iova,
                       unsigned access) {
  const SharedRange memory{getpid(), dup(file), offset, length};
  const auto address = reinterpret_cast<uint64_t>(map_range(memory).release());
  return add_region(domain, {memory, address, length, iova, domain_of(domain).id, access, true});
}

}  // namespace
}  // namespace standin

using namespace standin;

ibv_mr* ibv_reg_mr_iova2(ibv_pd* domain, void* address, size_t length, uint64_t iova, unsigned access) {
  if (!can_grant(quirks_behind(domain), length, access)) return refuse(EINVAL);
  if (const int file = stub_gpu_file(address); file >= 0)
    return quirks_behind(domain).no_peermem != 0 ? refuse(EFAULT)
                                                 : add_gpu_region(domain, file, 0, length, iova, access);
  return add_region(domain, {share_pages(address, length), reinterpret_cast<uint64_t>(address), length, iova,
                             domain_of(domain).id, access, false});
}

ibv_mr* ibv_reg_mr(ibv_pd* domain, void* address, size_t length, int access) {
  return ibv_reg_mr_iova2(domain, address, length, reinterpret_cast<uint64_t>(address), access);
}

ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* domain, uint64_t offset, size_t length, uint64_t iova, int file,
                          int access) {
  if (quirks_behind(domain).no_dmabuf != 0) return refuse(EOPNOTSUPP);
  if (file < 0) return refuse(EBADF);
  if (!can_grant(quirks_behind(domain), length, access) || (offset ^ iova) % sysconf(_SC_PAGESIZE) != 0)
    return refuse(EINVAL);
  return add_gpu_region(domain, file, offset, length, iova, access);
}

int ibv_dereg_mr(ibv_mr* region) {
  const RegionRecord record = *fabric().regions.find(region->lkey);
  fabric().regions.remove(region->lkey);
  if (record.on_gpu) {
    munmap(region->addr, region->length);
    close(record.memory.file);
  } else {
    unshare_pages(record.memory);
  }
  --domain_of(region->pd).users;
  delete region;
  return 0;
}
