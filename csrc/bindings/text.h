// Python's strings, borrowed in place.
#pragma once

#include <pybind11/pybind11.h>

#include "align/row_reader.h"

namespace arnlu::align {

inline Text borrow_text(pybind11::handle string, std::size_t pair) {
  PyObject* object = string.ptr();
  if (!PyUnicode_Check(object)) throw BadLine{pair, "is not two strings"};
  if (PyUnicode_GET_LENGTH(object) > kMostCharacters) throw BadLine{pair, "has a text that is too long"};
  return {PyUnicode_DATA(object), static_cast<int>(PyUnicode_GET_LENGTH(object)),
          static_cast<int>(PyUnicode_KIND(object)), static_cast<bool>(PyUnicode_IS_ASCII(object))};
}

}  // namespace arnlu::align
