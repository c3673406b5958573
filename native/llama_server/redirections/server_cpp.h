#pragma once

#include "../adapter.h"

#include <server-context.h>

#define load_model(params) load_model(adapter::take_choices(params))
