// Stands in for the kernels that rocBLAS chooses for one product of floats, of which the first
// may be transposed. It computes what the arguments that rocBLAS has passed ask for.
#include <array>

#include "nullgpu.h"

namespace nullgpu {
namespace {

struct NamedArguments {
  const Kernel& kernel;
  const char* bytes;

  const Kernel::Argument* find(const std::string& name) const {
    for (const Kernel::Argument& argument : kernel.arguments)
      if (argument.name == name) return &argument;
    return nullptr;
  }

  template <class T>
  T get(const std::string& name) const {
    const Kernel::Argument* argument = find(name);
    if (!argument || argument->size != sizeof(T))
      die("UNIMPLEMENTED: a product of rocBLAS with another form of %s", name.c_str());
    T value;
    std::memcpy(&value, bytes + argument->offset, sizeof value);
    return value;
  }
};

// Column-major.
class Matrix {
 public:
  Matrix(const NamedArguments& args, const std::string& letter)
      : start_(args.get<float*>("Address" + letter)),
        column_step_(args.get<std::array<uint32_t, 2>>("Strides" + letter)[0]) {
    const std::string offset = "Offset" + letter;
    if (args.find(offset) && args.get<uint64_t>(offset)) die("UNIMPLEMENTED: rocBLAS's offsets");
  }

  float& at(size_t row, size_t column) const { return start_[row + column * column_step_]; }

 private:
  float* start_;
  size_t column_step_;
};

}  // namespace

bool run_rocblas_kernel(const Kernel& kernel, const void* arguments) {
  // The name gives the order of each matrix's indices and the type. With a GSU above 1, the sum is
  // split among several kernels.
  const std::string& name = kernel.name;
  const bool is_transposed = name.rfind("Cijk_Alik_Bljk_SB_", 0) == 0;
  if (!is_transposed && name.rfind("Cijk_Ailk_Bljk_SB_", 0) != 0) return false;
  if (name.find("_GSU1_") == name.npos) return false;

  const NamedArguments args{kernel, static_cast<const char*>(arguments)};
  const Matrix a(args, "A"), b(args, "B"), c(args, "C"), d(args, "D");
  const auto alpha = args.get<float>("Alpha"), beta = args.get<float>("Beta");
  const auto [rows, columns, batches] = args.get<std::array<uint32_t, 3>>("SizesFree");
  const auto terms = args.get<uint32_t>("SizesSum");
  if (batches != 1) die("UNIMPLEMENTED: rocBLAS's batches");
  for (size_t column = 0; column < columns; column++) {
    for (size_t row = 0; row < rows; row++) {
      float sum = 0;
      for (size_t term = 0; term < terms; term++)
        sum += (is_transposed ? a.at(term, row) : a.at(row, term)) * b.at(term, column);
      d.at(row, column) = alpha * sum + (beta == 0 ? 0 : beta * c.at(row, column));
    }
  }
  return true;
}

}  // namespace nullgpu
