#include "publish/publication.h"

#include <mutex>

namespace gpuwhy::publish {

struct LazyFamilies::State {
  Builder build;
  std::once_flag built;
  Families families;
};

LazyFamilies::LazyFamilies(Builder build) : state_(std::make_shared<State>()) { state_->build = std::move(build); }

const Families& LazyFamilies::of(const Publication& publication) const {
  static const Families none;
  if (!state_) return none;
  std::call_once(state_->built, [&] { state_->families = state_->build(publication); });
  return state_->families;
}

}  // namespace gpuwhy::publish
