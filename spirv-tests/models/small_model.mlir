// REQUIRES: llvm-route, results
// RUN: mgpu run %s -e forward --input 37 --repeat 2 --verify 2>&1 | FileCheck %s

// The ops of a ResNet and of a transformer, with ragged and dynamic sizes, against the host.
// A program that could not be tiled would say so first.

// CHECK-NOT: not tiled
// CHECK: verified: the output and its 1222 numbers match

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
#none = affine_map<(i, j) -> ()>

// Numbers between -1 and 1, with no pattern that a wrong index would keep.
func.func private @noise(%rows: index, %columns: index) -> tensor<?x?xf32> {
  %noise = tensor.generate %rows, %columns {
  ^bb0(%i: index, %j: index):
    %number = affine.apply affine_map<(i, j) -> ((i * 131 + j * 37) mod 101)>(%i, %j)
    %whole = arith.index_cast %number : index to i32
    %angle = arith.sitofp %whole : i32 to f32
    %sine = math.sin %angle : f32
    tensor.yield %sine : f32
  } : tensor<?x?xf32>
  return %noise : tensor<?x?xf32>
}

func.func private @convolve(%pixels: tensor<3x81xf32>, %taps: tensor<7x27xf32>) -> tensor<1x7x2x2xf32> {
  %zero = arith.constant 0.0 : f32
  %image = tensor.expand_shape %pixels [[0, 1], [2, 3]] output_shape [1, 3, 9, 9]
      : tensor<3x81xf32> into tensor<1x3x9x9xf32>
  %filters = tensor.expand_shape %taps [[0], [1, 2, 3]] output_shape [7, 3, 3, 3]
      : tensor<7x27xf32> into tensor<7x3x3x3xf32>
  %padded = tensor.pad %image low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%n: index, %c: index, %y: index, %x: index):
    tensor.yield %zero : f32
  } : tensor<1x3x9x9xf32> to tensor<1x3x11x11xf32>
  %bias = arith.constant dense<0.5> : tensor<1x7x5x5xf32>
  %features = linalg.conv_2d_nchw_fchw {strides = dense<2> : vector<2xi64>}
      ins(%padded, %filters : tensor<1x3x11x11xf32>, tensor<7x3x3x3xf32>)
      outs(%bias : tensor<1x7x5x5xf32>) -> tensor<1x7x5x5xf32>
  %window = tensor.empty() : tensor<3x3xf32>
  %floor = arith.constant dense<0.0> : tensor<1x7x2x2xf32>
  %pooled = linalg.pooling_nchw_max {strides = dense<2> : vector<2xi64>}
      ins(%features, %window : tensor<1x7x5x5xf32>, tensor<3x3xf32>)
      outs(%floor : tensor<1x7x2x2xf32>) -> tensor<1x7x2x2xf32>
  return %pooled : tensor<1x7x2x2xf32>
}

// Whole tiles, and then one sum of everything.
func.func private @square(%x: tensor<64x64xf32>) -> tensor<f32> {
  %zeros = arith.constant dense<0.0> : tensor<64x64xf32>
  %product = linalg.matmul ins(%x, %x : tensor<64x64xf32>, tensor<64x64xf32>)
      outs(%zeros : tensor<64x64xf32>) -> tensor<64x64xf32>
  %start = arith.constant dense<1.0> : tensor<f32>
  %sum = linalg.generic {indexing_maps = [#all, #all, #none], iterator_types = ["reduction", "reduction"]}
      ins(%product, %x : tensor<64x64xf32>, tensor<64x64xf32>) outs(%start : tensor<f32>) {
  ^bb0(%a: f32, %b: f32, %so_far: f32):
    %weighted = arith.mulf %a, %b : f32
    %size = math.absf %weighted : f32
    %next = arith.addf %size, %so_far : f32
    linalg.yield %next : f32
  } -> tensor<f32>
  return %sum : tensor<f32>
}

func.func private @attend(%tokens: tensor<?x16xf32>, %count: index) -> tensor<?x32xf32> {
  %zero = arith.constant 0.0 : f32
  // Large enough to be kept outside the program.
  %weights = arith.constant dense<"0x0000F0BD000040BE0000803B000008BE0000783E00004C3E0000603E0000043E000030BD000020BE0000703E000064BE00000C3E0000383E000080BE0000483E0000803C0000C0BC000018BE0000883D000064BE00006CBE000068BE000078BE0000043E000010BD0000303E000064BE000000BD0000403E0000783E0000A0BC0000C03D0000A0BC000000BD0000543E0000203D00006CBE0000283E00001CBE000088BD0000303D000008BE0000A83D0000803E0000303E000080BD0000503D0000003D00007C3E0000103E000060BE0000683E000000BC00001C3E0000283E0000A0BD0000E83D0000F83D000028BE0000403E000014BE0000B8BD0000103E0000F03D0000743E000064BE0000603E000054BE0000603D0000103E0000A8BD0000A8BD0000803E0000C0BC000074BE000050BD0000A0BC00001C3E0000C03D0000D03D0000543E0000803C00007CBE0000083E0000F8BD000040BD0000343E000048BE00006C3E0000E83D000050BD0000243E0000703E0000D83D0000283E0000C03D000080BE0000A03D0000543E000064BE0000C0BC000098BD000090BD000024BE0000803B000060BE000038BE00002CBE000070BE00004C3E000074BE0000E03C000080BB0000803C000010BE000088BD0000C03D0000203D00003CBE0000B0BD0000C0BD0000803B0000A8BD0000A03C0000303D0000503E0000903D00007C3E0000643E00000CBE000068BE0000703D0000083E0000B83D00002C3E000080BD0000003C000014BE00000000000030BD0000383E00006CBE0000E0BC000070BE0000143E0000D8BD00005CBE0000B8BD0000483E0000343E000000BD00004C3E0000E0BC000064BE0000143E0000903D0000343E000044BE0000403D000000BE000020BD000050BE0000603D000038BE000034BE0000703D0000403D0000C0BD0000283E000000000000F8BD000078BE00005CBE000010BD0000543E0000A8BD00005CBE0000003E000050BD0000C03D00001CBE000040BD0000383E000070BD0000783E000018BE00000C3E0000303D00007C3E000070BE0000983D0000183E0000003D000070BE0000C0BD000050BD0000983D0000F0BD0000B03D0000343E000020BD0000803C000020BE0000043E0000C03D0000703E000080BC000040BE000058BE00002CBE0000F0BD0000A8BD0000B0BD000020BD0000803C0000A83D0000803B0000F03D0000B03D0000B83D00000CBE0000203D000080BC0000743E0000F0BD000018BE0000903D000058BE0000203E000038BE0000043E0000D8BD000000BE0000B83D00000CBE0000003E000034BE0000E0BC000030BE0000803C0000E83D0000303D00000CBE0000543E0000C03C000014BE000054BE0000303D000074BE000074BE000024BE0000243E00000CBE000058BE000080BD000040BC00002C3E0000B8BD00000CBE00004C3E0000B0BD000040BC0000C0BD000018BE00003C3E0000003E0000303D000000000000683E0000803D00001CBE000030BD0000883D000058BE000068BE000078BE0000303D0000883D00004C3E0000103E0000803D0000183E000040BE000040BE0000883D0000503E000010BE00000000000010BD0000603E0000D83D0000003C000090BD000030BD0000603D000060BD000080BB0000E03D000030BE0000E03C000028BE0000483E000024BE0000B03D0000C0BC00000C3E0000603D000058BE0000983D000088BD0000883D0000503D000000BC0000A83D00001CBE000024BE000000BC000000BD00006CBE000000BC0000183E000038BE0000803C000038BE000034BE00006CBE000078BE0000203D0000D83D0000783E0000603E0000C8BD00001CBE0000803E0000983D000034BE0000A0BD000098BD0000D0BD0000E0BD0000883D0000603D000014BE0000303D000000BE000040BD0000E0BD000060BE0000803D000040BD000098BD0000403D0000383E0000C0BD000050BE000080BB00000000000040BE0000483E0000383E000000000000403E0000503E000078BE0000143E0000B03D0000A8BD0000003C0000703E000068BE0000283E000070BE000044BE0000D03D0000E8BD000000BE0000E8BD0000003C0000C03C0000143E0000183E0000A0BD000028BE0000A0BC0000703E00007CBE000098BD0000883D0000803E0000403E0000E0BC000040BC0000803D0000783E0000683E0000E0BC0000243E0000B03D0000C03C000000BD000050BE000038BE0000F03D0000C0BD000040BD0000703D0000403D0000403D0000F83D0000B0BD0000583E00002CBE000004BE0000003E000098BD0000C8BD000000000000343E000010BD00004CBE0000783E0000103E0000C83D0000083E0000B0BD000058BE000024BE0000803B00001CBE0000803C00002CBE0000E8BD000030BE0000443E000040BC0000043E0000383E0000143E0000B0BD0000983D0000403E000000BE0000703E000020BD000008BE0000383E0000203E000008BE0000303D0000E03C000080BB0000003E00007CBE000080BD0000403E00006CBE000064BE000000BC0000003C000040BD0000A0BD0000003D0000D8BD000050BD0000A03C0000703D000000000000483E0000A8BD0000D83D0000743E00002C3E000004BE000030BD0000083E000040BD0000003D000014BE000068BE000008BE000074BE0000303D0000F0BD000034BE0000803E0000F83D0000703D00003C3E0000803E0000D83D0000903D000080BE000004BE0000443E00004C3E0000C83D0000603D0000183E0000B03D0000783E000010BE0000003E0000043E000040BD000080BE0000E03C000060BD0000583E0000203E0000603D0000A8BD"> : tensor<16x32xf32>
  %room = tensor.empty(%count) : tensor<?x32xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%room : tensor<?x32xf32>) -> tensor<?x32xf32>
  %values = linalg.matmul ins(%tokens, %weights : tensor<?x16xf32>, tensor<16x32xf32>)
      outs(%zeros : tensor<?x32xf32>) -> tensor<?x32xf32>
  %turned = tensor.empty(%count) : tensor<32x?xf32>
  %keys = linalg.transpose ins(%values : tensor<?x32xf32>) outs(%turned : tensor<32x?xf32>) permutation = [1, 0]
  %pairs = tensor.empty(%count, %count) : tensor<?x?xf32>
  %no_scores = linalg.fill ins(%zero : f32) outs(%pairs : tensor<?x?xf32>) -> tensor<?x?xf32>
  %scores = linalg.matmul ins(%values, %keys : tensor<?x32xf32>, tensor<32x?xf32>)
      outs(%no_scores : tensor<?x?xf32>) -> tensor<?x?xf32>
  %shares = linalg.softmax dimension(1) ins(%scores : tensor<?x?xf32>) outs(%pairs : tensor<?x?xf32>)
      -> tensor<?x?xf32>
  %mixed = linalg.matmul ins(%shares, %values : tensor<?x?xf32>, tensor<?x32xf32>)
      outs(%values : tensor<?x32xf32>) -> tensor<?x32xf32>
  %result = linalg.erf ins(%mixed : tensor<?x32xf32>) outs(%room : tensor<?x32xf32>) -> tensor<?x32xf32>
  return %result : tensor<?x32xf32>
}

func.func private @repack(%x: tensor<3x3xf32>) -> tensor<3x3xf32> {
  %zero = arith.constant 0.0 : f32
  %tiles = tensor.empty() : tensor<2x2x2x2xf32>
  %packed = linalg.pack %x padding_value(%zero : f32) inner_dims_pos = [0, 1] inner_tiles = [2, 2]
      into %tiles : tensor<3x3xf32> -> tensor<2x2x2x2xf32>
  %room = tensor.empty() : tensor<3x3xf32>
  %result = linalg.unpack %packed inner_dims_pos = [1, 0] inner_tiles = [2, 2]
      into %room : tensor<2x2x2x2xf32> -> tensor<3x3xf32>
  return %result : tensor<3x3xf32>
}

func.func @forward(%count: index) -> (tensor<1x7x2x2xf32>, tensor<f32>, tensor<?x32xf32>, tensor<3x3xf32>) {
  %side = arith.constant 100 : index
  %noise = call @noise(%side, %side) : (index, index) -> tensor<?x?xf32>
  %pixels = tensor.extract_slice %noise[0, 0] [3, 81] [1, 1] : tensor<?x?xf32> to tensor<3x81xf32>
  %taps = tensor.extract_slice %noise[5, 0] [7, 27] [1, 1] : tensor<?x?xf32> to tensor<7x27xf32>
  %block = tensor.extract_slice %noise[1, 2] [64, 64] [1, 1] : tensor<?x?xf32> to tensor<64x64xf32>
  %tokens = tensor.extract_slice %noise[9, 3] [%count, 16] [1, 2] : tensor<?x?xf32> to tensor<?x16xf32>
  %corner = tensor.extract_slice %noise[4, 4] [3, 3] [1, 1] : tensor<?x?xf32> to tensor<3x3xf32>
  %features = call @convolve(%pixels, %taps) : (tensor<3x81xf32>, tensor<7x27xf32>) -> tensor<1x7x2x2xf32>
  %sum = call @square(%block) : (tensor<64x64xf32>) -> tensor<f32>
  %attended = call @attend(%tokens, %count) : (tensor<?x16xf32>, index) -> tensor<?x32xf32>
  %repacked = call @repack(%corner) : (tensor<3x3xf32>) -> tensor<3x3xf32>
  return %features, %sum, %attended, %repacked
      : tensor<1x7x2x2xf32>, tensor<f32>, tensor<?x32xf32>, tensor<3x3xf32>
}
