// What the binding links against.
#pragma once

#include "../engine.h"
#include "widths.h"

namespace batch {

extern const BatchEngine ENGINE;

}  // namespace batch
