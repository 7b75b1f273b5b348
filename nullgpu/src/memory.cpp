// Memory pools, copies, sharing between processes and virtual memory, all in host pages.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <thread>

#include "nullgpu.h"
#include "sparse.h"

namespace nullgpu {
namespace {

constexpr int kReadWrite = PROT_READ | PROT_WRITE;
constexpr int kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
constexpr size_t kGroupSegmentSize = 64 << 10;
constexpr unsigned kInfoRecommendedGranule = 18;  // Not in the oldest supported headers.
constexpr uint64_t kAddressNoRegister = 1;        // Nor is this.

struct Region {
  size_t size;
  hsa_amd_pointer_type_t type;
  const Pool* pool;  // Null for memory of another process.
  int file = -1;     // Backs the region once it has been shared.
};

struct Registry {
  using Regions = std::multimap<char*, Region>;  // The same address can be locked many times.
  std::mutex mutex;
  Regions owned, locked;
  std::map<std::pair<void*, uint64_t>, hsa_access_permission_t> access;  // By address and agent.
};

Registry& registry() {
  static auto* all = new Registry;
  return *all;
}

Registry::Regions::value_type* containing(Registry::Regions& regions, const void* pointer) {
  char* address = static_cast<char*>(const_cast<void*>(pointer));
  auto after = regions.upper_bound(address);
  if (after == regions.begin()) return nullptr;
  auto& entry = *std::prev(after);
  return address < entry.first + entry.second.size ? &entry : nullptr;
}

size_t whole_pages(size_t size) { return (size + kPage - 1) / kPage * kPage; }

bool charge(Agent& agent, size_t size) {
  size_t used = agent.used;
  do {
    if (size > agent.capacity - used) return false;
  } while (!agent.used.compare_exchange_weak(used, used + size));
  return true;
}

void pause_after_free() {
  static const long pause = setting("NULLGPU_FREE_PAUSE_MS", 0, 0, 1000);
  std::this_thread::sleep_for(std::chrono::milliseconds(pause));
}

hsa_status_t release(void* pointer, hsa_amd_pointer_type_t type) {
  std::unique_lock lock(registry().mutex);
  auto entry = registry().owned.find(static_cast<char*>(pointer));
  if (entry == registry().owned.end() || entry->second.type != type) return kBadArgument;
  const Region& region = entry->second;
  if (!progress.exiting)
    munmap(pointer, region.size);  // At exit, a stuck kernel may still read it.
  if (region.pool) region.pool->owner->used -= region.size;
  if (region.file >= 0) close(region.file);
  const bool is_own_device = region.pool && region.pool->owner->is_gpu();
  registry().owned.erase(entry);
  lock.unlock();
  if (!is_own_device) pause_after_free();
  return kOk;
}

int make_file(size_t size) {
  int file = memfd_create("nullgpu", MFD_CLOEXEC);
  if (file >= 0 && ftruncate(file, size) == 0) return file;
  if (file >= 0) close(file);
  return -1;
}

struct SharedHandle {
  int32_t process, file;
  uint64_t inode, size;
};
static_assert(sizeof(SharedHandle) <= sizeof(hsa_amd_ipc_memory_t));

struct PhysicalMemory {
  Agent* owner;
  size_t size;
  int file;
};

}  // namespace

void* allocate(const Pool& pool, size_t size) {
  if (size > pool.owner->capacity) return nullptr;
  size = whole_pages(size);
  if (!charge(*pool.owner, size)) return nullptr;
  void* pages = mmap(nullptr, size, kReadWrite, kAnonymous, -1, 0);
  if (pages == MAP_FAILED) {
    pool.owner->used -= size;
    return nullptr;
  }
  prefer_huge_pages(pages, size);
  std::lock_guard lock(registry().mutex);
  registry().owned.insert({static_cast<char*>(pages), {size, HSA_EXT_POINTER_TYPE_HSA, &pool}});
  return pages;
}

}  // namespace nullgpu

using namespace nullgpu;

// ---- Pools

hsa_status_t hsa_amd_agent_iterate_memory_pools(hsa_agent_t agent,
                                                hsa_status_t (*visit)(hsa_amd_memory_pool_t, void*),
                                                void* data) {
  for (const Pool& pool : object<Agent>(agent).pools)
    if (hsa_status_t status = visit(handle_of<hsa_amd_memory_pool_t>(&pool), data)) return status;
  return kOk;
}

hsa_status_t hsa_amd_memory_pool_get_info(hsa_amd_memory_pool_t handle,
                                          hsa_amd_memory_pool_info_t attribute, void* out) {
  const Pool& pool = object<Pool>(handle);
  const bool global = pool.segment == HSA_AMD_SEGMENT_GLOBAL;
  switch (unsigned(attribute)) {
    case HSA_AMD_MEMORY_POOL_INFO_SEGMENT: return answer<uint32_t>(out, pool.segment);
    case HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS: return answer<uint32_t>(out, pool.flags);
    case HSA_AMD_MEMORY_POOL_INFO_SIZE:
      return answer<size_t>(out, global ? pool.owner->capacity : kGroupSegmentSize);
    case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED: return answer<bool>(out, global);
    case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_GRANULE:
    case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALIGNMENT:
    case kInfoRecommendedGranule: return answer<size_t>(out, kPage);
  }
  return unknown_attribute(__func__, attribute);
}

// GPUs are one xGMI hop from each other and one PCIe hop from the CPU, which sees all their memory.
hsa_status_t hsa_amd_agent_memory_pool_get_info(hsa_agent_t handle, hsa_amd_memory_pool_t pool,
                                                hsa_amd_agent_memory_pool_info_t attribute,
                                                void* out) {
  const Agent& agent = object<Agent>(handle);
  const Agent& owner = *object<Pool>(pool).owner;
  switch (attribute) {
    case HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS:
      return answer<uint32_t>(out, &agent == &owner
                                       ? HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT
                                       : HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT);
    case HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS:
      return answer<uint32_t>(out, &agent != &owner);
    case HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO: {
      const bool peers = agent.is_gpu() && owner.is_gpu();
      hsa_amd_memory_pool_link_info_t link{};
      link.atomic_support_32bit = link.atomic_support_64bit = link.coherent_support = true;
      link.link_type = peers ? HSA_AMD_LINK_INFO_TYPE_XGMI : HSA_AMD_LINK_INFO_TYPE_PCIE;
      link.numa_distance = peers ? 15 : 20;
      return answer<hsa_amd_memory_pool_link_info_t>(out, link);
    }
  }
  return unknown_attribute(__func__, attribute);
}

hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t pool, size_t size, uint32_t,
                                          void** out) {
  if (size == 0) return kBadArgument;
  *out = allocate(object<Pool>(pool), size);
  return *out ? kOk : kNoResources;
}

hsa_status_t hsa_amd_memory_pool_free(void* pointer) {
  return pointer ? release(pointer, HSA_EXT_POINTER_TYPE_HSA) : kOk;
}

// There is one address space, so everything is accessible already.
hsa_status_t hsa_amd_agents_allow_access(uint32_t, const hsa_agent_t*, const uint32_t*,
                                         const void*) {
  return kOk;
}
hsa_status_t hsa_memory_register(void*, size_t) { return kOk; }
hsa_status_t hsa_memory_deregister(void*, size_t) { return kOk; }

hsa_status_t hsa_amd_memory_lock_to_pool(void* host, size_t size, hsa_agent_t*, int,
                                         hsa_amd_memory_pool_t pool, uint32_t, void** out) {
  if (!host || size == 0) return kBadArgument;
  std::lock_guard lock(registry().mutex);
  registry().locked.insert(
      {static_cast<char*>(host), {size, HSA_EXT_POINTER_TYPE_LOCKED, &object<Pool>(pool)}});
  *out = host;
  return kOk;
}

hsa_status_t hsa_amd_memory_unlock(void* host) {
  std::lock_guard lock(registry().mutex);
  auto entry = registry().locked.find(static_cast<char*>(host));
  if (entry == registry().locked.end()) return kBadArgument;
  registry().locked.erase(entry);
  return kOk;
}

hsa_status_t hsa_amd_pointer_info(const void* pointer, hsa_amd_pointer_info_t* out,
                                  void* (*)(size_t), uint32_t* agent_count, hsa_agent_t**) {
  if (agent_count) die("UNIMPLEMENTED: hsa_amd_pointer_info with a list of agents");
  hsa_amd_pointer_info_t info{};
  info.size = std::min<uint32_t>(out->size, sizeof info);
  std::lock_guard lock(registry().mutex);
  auto* entry = containing(registry().owned, pointer);
  if (!entry) entry = containing(registry().locked, pointer);
  if (entry) {
    const Region& region = entry->second;
    info.type = region.type;
    info.agentBaseAddress = info.hostBaseAddress = entry->first;
    info.sizeInBytes = region.size;
    if (region.pool) {
      info.agentOwner = handle_of<hsa_agent_t>(region.pool->owner);
      info.global_flags = region.pool->flags;
    }
  }
  std::memcpy(out, &info, info.size);
  return kOk;
}

// ---- Copies

hsa_status_t hsa_memory_copy(void* to, const void* from, size_t size) {
  std::memmove(to, from, size);
  return kOk;
}

hsa_status_t hsa_amd_memory_fill(void* to, uint32_t value, size_t count) {
  std::fill_n(static_cast<uint32_t*>(to), count, value);
  return kOk;
}

hsa_status_t hsa_amd_memory_copy_engine_status(hsa_agent_t, hsa_agent_t, uint32_t* idle_engines) {
  return answer<uint32_t>(idle_engines, HSA_AMD_SDMA_ENGINE_0 | HSA_AMD_SDMA_ENGINE_1);
}

extern "C" hsa_status_t hsa_amd_memory_get_preferred_copy_engine(hsa_agent_t, hsa_agent_t,
                                                                 uint32_t* engines) {
  return answer<uint32_t>(engines, 0);  // No preference.
}

hsa_status_t hsa_amd_memory_async_copy(void* to, hsa_agent_t, const void* from, hsa_agent_t,
                                       size_t size, uint32_t count,
                                       const hsa_signal_t* dependencies, hsa_signal_t completion) {
  if (!to || !from) return kBadArgument;
  submit_copy(count, dependencies, completion, [=] { std::memmove(to, from, size); });
  return kOk;
}

hsa_status_t hsa_amd_memory_async_copy_on_engine(void* to, hsa_agent_t to_agent, const void* from,
                                                 hsa_agent_t from_agent, size_t size,
                                                 uint32_t count, const hsa_signal_t* dependencies,
                                                 hsa_signal_t completion, hsa_amd_sdma_engine_id_t,
                                                 bool) {
  return hsa_amd_memory_async_copy(to, to_agent, from, from_agent, size, count, dependencies,
                                   completion);
}

hsa_status_t hsa_amd_memory_async_copy_rect(
    const hsa_pitched_ptr_t* to, const hsa_dim3_t* to_offset, const hsa_pitched_ptr_t* from,
    const hsa_dim3_t* from_offset, const hsa_dim3_t* range, hsa_agent_t, hsa_amd_copy_direction_t,
    uint32_t count, const hsa_signal_t* dependencies, hsa_signal_t completion) {
  auto rows = [](hsa_pitched_ptr_t box, hsa_dim3_t offset) {
    return [=](size_t y, size_t z) {
      return static_cast<char*>(box.base) + offset.x + (offset.y + y) * box.pitch +
             (offset.z + z) * box.slice;
    };
  };
  submit_copy(count, dependencies, completion,
              [to = rows(*to, *to_offset), from = rows(*from, *from_offset), size = *range] {
                for (size_t z = 0; z < size.z; z++)
                  for (size_t y = 0; y < size.y; y++) std::memmove(to(y, z), from(y, z), size.x);
              });
  return kOk;
}

// ---- Sharing between processes

// Moves the allocation into a file, in place. A write made during the move can be lost.
hsa_status_t hsa_amd_ipc_memory_create(void* pointer, size_t, hsa_amd_ipc_memory_t* out) {
  std::lock_guard lock(registry().mutex);
  auto entry = registry().owned.find(static_cast<char*>(pointer));
  if (entry == registry().owned.end() || !entry->second.pool) return kBadArgument;
  Region& region = entry->second;
  if (region.file < 0) {
    if ((region.file = make_file(region.size)) < 0) return kNoResources;
    void* pages = mmap(nullptr, region.size, kReadWrite, MAP_SHARED, region.file, 0);
    if (pages == MAP_FAILED) die("cannot map %zu bytes for sharing", region.size);
    // The file starts as zeros, and reading it would give it pages.
    for (size_t at = 0; at < region.size; at += kPage)
      if (!is_zero(entry->first + at, kPage))
        std::memcpy(static_cast<char*>(pages) + at, entry->first + at, kPage);
    if (mremap(pages, region.size, region.size, MREMAP_MAYMOVE | MREMAP_FIXED, pointer) != pointer)
      die("cannot move %zu bytes for sharing", region.size);
  }
  struct stat status;
  if (fstat(region.file, &status) != 0) return kNoResources;
  *out = {};
  return answer<SharedHandle>(out, {getpid(), region.file, status.st_ino, region.size});
}

hsa_status_t hsa_amd_ipc_memory_attach(const hsa_amd_ipc_memory_t* handle, size_t, uint32_t,
                                       const hsa_agent_t*, void** out) {
  SharedHandle shared;
  std::memcpy(&shared, handle, sizeof shared);
  auto path = "/proc/" + std::to_string(shared.process) + "/fd/" + std::to_string(shared.file);
  struct stat status;
  if (stat(path.c_str(), &status) != 0 || status.st_ino != shared.inode ||
      uint64_t(status.st_size) != shared.size)
    return kBadArgument;
  int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (file < 0) return kBadArgument;
  void* pages = mmap(nullptr, shared.size, kReadWrite, MAP_SHARED, file, 0);
  close(file);
  if (pages == MAP_FAILED) return kNoResources;
  std::lock_guard lock(registry().mutex);
  registry().owned.insert(
      {static_cast<char*>(pages), {shared.size, HSA_EXT_POINTER_TYPE_IPC, nullptr}});
  *out = pages;
  return kOk;
}

hsa_status_t hsa_amd_ipc_memory_detach(void* pointer) {
  return release(pointer, HSA_EXT_POINTER_TYPE_IPC);
}

// ---- Virtual memory, which HIP also uses for the allocation nodes of graphs

hsa_status_t hsa_amd_vmem_address_reserve(void** out, size_t size, uint64_t hint, uint64_t flags) {
  // Addresses that the driver is not told of are ordinary host memory. HIP 7 manages such memory.
  const int access = flags & kAddressNoRegister ? kReadWrite : PROT_NONE;
  void* pages = mmap(reinterpret_cast<void*>(hint), size, access, kAnonymous, -1, 0);
  if (pages == MAP_FAILED) return kNoResources;
  *out = pages;
  return kOk;
}

extern "C" hsa_status_t hsa_amd_vmem_address_reserve_align(void** out, size_t size, uint64_t hint,
                                                           uint64_t alignment, uint64_t flags) {
  if (alignment <= kPage) return hsa_amd_vmem_address_reserve(out, size, hint, flags);
  void* padded;
  if (hsa_amd_vmem_address_reserve(&padded, size + alignment, hint, flags)) return kNoResources;
  const size_t before = -reinterpret_cast<uintptr_t>(padded) % alignment;
  char* start = static_cast<char*>(padded) + before;
  if (before) munmap(padded, before);
  munmap(start + whole_pages(size), alignment - before);
  return answer<void*>(out, start);
}

hsa_status_t hsa_amd_vmem_address_free(void* address, size_t size) {
  if (munmap(address, size) != 0) return kBadArgument;
  pause_after_free();
  return kOk;
}

hsa_status_t hsa_amd_vmem_handle_create(hsa_amd_memory_pool_t pool, size_t size,
                                        hsa_amd_memory_type_t, uint64_t,
                                        hsa_amd_vmem_alloc_handle_t* out) {
  Agent* owner = object<Pool>(pool).owner;
  if (size == 0 || size % kPage) return kBadArgument;
  if (!charge(*owner, size)) return kNoResources;
  int file = make_file(size);
  if (file < 0) {
    owner->used -= size;
    return kNoResources;
  }
  *out = handle_of<hsa_amd_vmem_alloc_handle_t>(new PhysicalMemory{owner, size, file});
  return kOk;
}

hsa_status_t hsa_amd_vmem_handle_release(hsa_amd_vmem_alloc_handle_t handle) {
  if (!handle.handle) return kBadArgument;
  std::unique_ptr<PhysicalMemory> memory(&object<PhysicalMemory>(handle));
  memory->owner->used -= memory->size;
  close(memory->file);
  return kOk;
}

hsa_status_t hsa_amd_vmem_map(void* address, size_t size, size_t offset,
                              hsa_amd_vmem_alloc_handle_t handle, uint64_t) {
  if (!handle.handle) return kBadArgument;
  int file = object<PhysicalMemory>(handle).file;
  void* pages = mmap(address, size, kReadWrite, MAP_SHARED | MAP_FIXED, file, offset);
  return pages == address ? kOk : kBadArgument;
}

hsa_status_t hsa_amd_vmem_unmap(void* address, size_t size) {
  if (mmap(address, size, PROT_NONE, kAnonymous | MAP_FIXED, -1, 0) != address) return kBadArgument;
  std::lock_guard lock(registry().mutex);
  auto& access = registry().access;
  access.erase(access.lower_bound({address, 0}),
               access.lower_bound({static_cast<char*>(address) + size, 0}));
  return kOk;
}

// Permissions are remembered, not enforced.
hsa_status_t hsa_amd_vmem_set_access(void* address, size_t,
                                     const hsa_amd_memory_access_desc_t* grants, size_t count) {
  std::lock_guard lock(registry().mutex);
  for (size_t i = 0; i < count; i++)
    registry().access[{address, grants[i].agent_handle.handle}] = grants[i].permissions;
  return kOk;
}

hsa_status_t hsa_amd_vmem_get_access(void* address, hsa_access_permission_t* out,
                                     hsa_agent_t agent) {
  std::lock_guard lock(registry().mutex);
  auto grant = registry().access.find({address, agent.handle});
  return answer<uint32_t>(out, grant == registry().access.end() ? 0 : grant->second);
}
