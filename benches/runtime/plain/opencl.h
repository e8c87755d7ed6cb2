// What both plain wrappers need of OpenCL: a failure check, and programs built from SPIR-V.
#pragma once

#include <CL/cl.h>
#include <CL/cl_ext.h>

#include <cstdio>
#include <cstdlib>

inline void check(cl_int status) {
  if (status == CL_SUCCESS)
    return;
  std::fprintf(stderr, "plain wrapper: OpenCL error %d\n", status);
  std::abort();
}

inline cl_program build_program(cl_context context, const void *data, size_t size) {
  cl_int status;
  cl_program program = clCreateProgramWithIL(context, data, size, &status);
  check(status);
  check(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr));
  return program;
}

inline cl_kernel create_kernel(cl_program program, const char *name) {
  cl_int status;
  cl_kernel kernel = clCreateKernel(program, name, &status);
  check(status);
  return kernel;
}
