// The attributes of shared virtual memory, on which HIP builds managed memory. No page ever moves.
#include <map>
#include <optional>

#include "nullgpu.h"

namespace nullgpu {
namespace {

// An attribute, and the agent if each has its own.
using Key = std::pair<uint64_t, uint64_t>;

struct Setting {
  uintptr_t start, end;
  uint64_t value;
};

struct Settings {
  std::mutex mutex;
  std::map<Key, std::vector<Setting>> by_key;  // Oldest first.
};

Settings& settings() {
  static auto* all = new Settings;
  return *all;
}

// Like the driver, it takes each page that the range touches.
Setting pages_of(void* pointer, size_t size, uint64_t value) {
  const auto start = reinterpret_cast<uintptr_t>(pointer);
  return {start / kPage * kPage, (start + size + kPage - 1) / kPage * kPage, value};
}

void set(Key key, Setting setting) {
  std::lock_guard lock(settings().mutex);
  auto& list = settings().by_key[key];
  std::vector<Setting> kept;
  for (const Setting& old : list)
    if (old.start < setting.start || old.end > setting.end) kept.push_back(old);
  kept.push_back(setting);
  list = std::move(kept);
}

// The value of the latest setting of some of the pages, if it was of them all.
std::optional<uint64_t> get(Key key, Setting pages) {
  std::lock_guard lock(settings().mutex);
  const auto& list = settings().by_key[key];
  for (auto old = list.rbegin(); old != list.rend(); ++old) {
    if (old->end <= pages.start || pages.end <= old->start) continue;
    if (old->start <= pages.start && pages.end <= old->end) return old->value;
    break;
  }
  return std::nullopt;
}

bool is_access(uint64_t attribute) {
  return attribute == HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE ||
         attribute == HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE_IN_PLACE ||
         attribute == HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS;
}

}  // namespace
}  // namespace nullgpu

using namespace nullgpu;

hsa_status_t hsa_amd_svm_attributes_set(void* pointer, size_t size,
                                        hsa_amd_svm_attribute_pair_t* pairs, size_t count) {
  for (size_t i = 0; i < count; i++) {
    const auto [attribute, value] = pairs[i];
    if (is_access(attribute))
      set({HSA_AMD_SVM_ATTRIB_ACCESS_QUERY, value}, pages_of(pointer, size, attribute));
    else set({attribute, 0}, pages_of(pointer, size, value));
  }
  return kOk;
}

hsa_status_t hsa_amd_svm_attributes_get(void* pointer, size_t size,
                                        hsa_amd_svm_attribute_pair_t* pairs, size_t count) {
  const Setting pages = pages_of(pointer, size, 0);
  for (size_t i = 0; i < count; i++) {
    auto& [attribute, value] = pairs[i];
    if (attribute == HSA_AMD_SVM_ATTRIB_ACCESS_QUERY)
      attribute = get({attribute, value}, pages).value_or(HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS);
    else value = get({attribute, 0}, pages).value_or(0);
  }
  return kOk;
}

hsa_status_t hsa_amd_svm_prefetch_async(void* pointer, size_t size, hsa_agent_t agent,
                                        uint32_t count, const hsa_signal_t* dependencies,
                                        hsa_signal_t completion) {
  const Setting pages = pages_of(pointer, size, agent.handle);
  submit_copy(count, dependencies, completion, [pages] {
    set({HSA_AMD_SVM_ATTRIB_PREFETCH_LOCATION, 0}, pages);
  });
  return kOk;
}
