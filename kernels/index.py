"""Which family defines each operator. Written by `python -m docs.generate_operators`."""

NAMES_BY_FAMILY = {
    "activations": """
        aten::clamp.Tensor_out aten::clamp.out aten::elu.out aten::gelu.out aten::hardsigmoid.out aten::hardswish.out
        aten::hardtanh.out aten::leaky_relu.out aten::logit.out aten::mish.out aten::relu.out aten::sigmoid.out
        aten::silu.out aten::softplus.out
    """,
    "arithmetic": """
        aten::add.Scalar_out aten::add.out aten::atan2.out aten::complex.out aten::copysign.Scalar_out
        aten::copysign.out aten::div.Scalar_mode_out aten::div.Scalar_out aten::div.out aten::div.out_mode
        aten::floor_divide.Scalar_out aten::floor_divide.out aten::fmax.out aten::fmin.out aten::fmod.Scalar_out
        aten::fmod.Tensor_out aten::gcd.out aten::hypot.out aten::lcm.out aten::ldexp.out aten::logaddexp.out
        aten::logaddexp2.out aten::maximum.out aten::minimum.out aten::mul.Scalar_out aten::mul.out aten::nextafter.out
        aten::polar.out aten::pow.Scalar_out aten::pow.Tensor_Scalar_out aten::pow.Tensor_Tensor_out
        aten::remainder.Scalar_Tensor_out aten::remainder.Scalar_out aten::remainder.Tensor_out aten::rsub.Scalar_out
        aten::rsub.Tensor_out aten::sub.Scalar_out aten::sub.out
    """,
    "attention": """
        pte::attention pte::rotary
    """,
    "bessel": """
        aten::i0.out aten::special_airy_ai.out aten::special_bessel_j0.out aten::special_bessel_j1.out
        aten::special_bessel_y0.out aten::special_bessel_y1.out aten::special_i0e.out aten::special_i1.out
        aten::special_i1e.out aten::special_modified_bessel_i0.out aten::special_modified_bessel_i1.out
        aten::special_modified_bessel_k0.out aten::special_modified_bessel_k1.out
        aten::special_scaled_modified_bessel_k0.out aten::special_scaled_modified_bessel_k1.out
        aten::special_spherical_bessel_j0.out
    """,
    "convolution": """
        aten::convolution.out aten::convolution_backward.out
    """,
    "cortex_m": """
        cortex_m::dequantize_per_tensor.out cortex_m::maximum.out cortex_m::minimum.out cortex_m::pad.out
        cortex_m::quantize_per_tensor.out cortex_m::quantized_activation.out cortex_m::quantized_add.out
        cortex_m::quantized_avg_pool2d.older cortex_m::quantized_avg_pool2d.out cortex_m::quantized_avg_pool2d_nhwc.out
        cortex_m::quantized_batch_matmul.out cortex_m::quantized_conv2d.out cortex_m::quantized_conv2d_nhwc.out
        cortex_m::quantized_depthwise_conv2d.out cortex_m::quantized_depthwise_conv2d_nhwc.out
        cortex_m::quantized_div.out cortex_m::quantized_linear.out cortex_m::quantized_max_pool2d.out
        cortex_m::quantized_max_pool2d_nhwc.out cortex_m::quantized_mul.out cortex_m::quantized_transpose_conv2d.out
        cortex_m::quantized_transpose_conv2d_nhwc.out cortex_m::softmax.out cortex_m::transpose.out
    """,
    "creation": """
        aten::_to_copy.out aten::alias_copy.out aten::arange.out aten::arange.start_out aten::clone.out aten::copy.out
        aten::copy_ aten::detach_copy.out aten::empty.out aten::empty_permuted.out aten::empty_strided.out
        aten::fill.Scalar_out aten::fill.Tensor_out aten::full.out aten::full_like.out aten::lift_fresh_copy.out
        aten::new_empty_strided.out aten::ones.out aten::resize.out aten::scalar_tensor.out aten::tril_indices.out
        aten::triu_indices.out aten::zeros.out dim_order_ops::_clone_dim_order.out dim_order_ops::_empty_dim_order.out
        dim_order_ops::_to_dim_order_copy.out et_copy::_d2h_copy.out et_copy::_h2d_copy.out pte::float_tensor
        pte::with_sizes
    """,
    "cumulative": """
        aten::_logcumsumexp.out aten::cummax.out aten::cummin.out aten::cumprod.out aten::cumsum.out
        aten::logcumsumexp.out
    """,
    "decompositions": """
        aten::_linalg_eigh.eigenvalues aten::_linalg_svd.U aten::geqrf.a aten::linalg_eig.out aten::linalg_eigvals.out
        aten::linalg_householder_product.out aten::linalg_lstsq.out aten::linalg_matrix_exp.out
        aten::linalg_pinv.atol_rtol_float_out aten::linalg_pinv.atol_rtol_tensor_out aten::linalg_qr.out aten::ormqr.out
    """,
    "distances": """
        aten::_cdist_forward.out aten::_pdist_forward.out aten::dist.out aten::linalg_vector_norm.out
    """,
    "elimination": """
        aten::_linalg_det.result aten::_linalg_slogdet.sign aten::_linalg_solve_ex.result aten::cholesky.out
        aten::cholesky_inverse.out aten::cholesky_solve.out aten::linalg_cholesky_ex.L aten::linalg_inv_ex.inverse
        aten::linalg_lu.out aten::linalg_lu_factor_ex.out aten::linalg_lu_solve.out aten::linalg_solve_triangular.out
        aten::lu_unpack.out aten::triangular_solve.X
    """,
    "error_function": """
        aten::erf.out aten::erfc.out aten::erfinv.out aten::special_erfcx.out aten::special_ndtri.out
    """,
    "experts": """
        llama::quantized_moe_ffn.out
    """,
    "fourier": """
        aten::_fft_c2c.out aten::_fft_c2r.out aten::_fft_r2c.out
    """,
    "gamma": """
        aten::digamma.out aten::igamma.out aten::igammac.out aten::lgamma.out aten::polygamma.out
        aten::special_zeta.other_scalar_out aten::special_zeta.out aten::special_zeta.self_scalar_out
    """,
    "grid_sampling": """
        aten::_grid_sampler_2d_cpu_fallback.out aten::grid_sampler_2d.out aten::grid_sampler_3d.out
    """,
    "histograms": """
        aten::_histogramdd_bin_edges.out aten::_histogramdd_from_bin_cts.out aten::_histogramdd_from_bin_tensors.out
        aten::bincount.out aten::histc.out aten::histogram.bin_ct_out aten::histogram.bins_tensor_out
    """,
    "indefinite": """
        aten::linalg_ldl_factor_ex.out aten::linalg_ldl_solve.out
    """,
    "indexing": """
        aten::embedding.out aten::gather.out aten::index.Tensor_out aten::index_select.out aten::take.out
    """,
    "integer_layers": """
        pte::dequantize_int4 pte::dynamic_linear pte::quantized_convolution pte::quantized_linear pte::round_to_int8
    """,
    "language_models": """
        llama::channelwise_gated_delta_rule.out llama::custom_quantized_sdpa.out llama::custom_sdpa.out
        llama::fallback.out llama::fast_hadamard_transform.out llama::gated_delta_rule.out llama::sdpa_with_kv_cache.out
        llama::update_cache.out llama::update_cache_with_indices.out preprocess::tile_crop.out
    """,
    "logic": """
        aten::__lshift__.Scalar_out aten::__lshift__.Tensor_out aten::__rshift__.Scalar_out aten::__rshift__.Tensor_out
        aten::bitwise_and.Scalar_Tensor_out aten::bitwise_and.Scalar_out aten::bitwise_and.Tensor_out
        aten::bitwise_left_shift.Scalar_Tensor_out aten::bitwise_left_shift.Tensor_Scalar_out
        aten::bitwise_left_shift.Tensor_out aten::bitwise_not.out aten::bitwise_or.Scalar_Tensor_out
        aten::bitwise_or.Scalar_out aten::bitwise_or.Tensor_out aten::bitwise_right_shift.Scalar_Tensor_out
        aten::bitwise_right_shift.Tensor_Scalar_out aten::bitwise_right_shift.Tensor_out
        aten::bitwise_xor.Scalar_Tensor_out aten::bitwise_xor.Scalar_out aten::bitwise_xor.Tensor_out
        aten::eq.Scalar_out aten::eq.Tensor_out aten::ge.Scalar_out aten::ge.Tensor_out aten::gt.Scalar_out
        aten::gt.Tensor_out aten::isinf.out aten::isnan.out aten::le.Scalar_out aten::le.Tensor_out
        aten::logical_and.out aten::logical_not.out aten::logical_or.out aten::logical_xor.out aten::lt.Scalar_out
        aten::lt.Tensor_out aten::masked_fill.Scalar_out aten::masked_fill.Tensor_out aten::ne.Scalar_out
        aten::ne.Tensor_out aten::where.self_out
    """,
    "masking": """
        aten::masked_scatter.out aten::masked_select.out aten::nonzero.out aten::nonzero_static.out
        aten::repeat_interleave.Tensor_out pte::count_nonzero pte::total_repeats
    """,
    "normalization": """
        aten::_log_softmax.out aten::_native_batch_norm_legit.no_stats_out aten::_native_batch_norm_legit.out
        aten::_native_batch_norm_legit_no_training.out aten::_softmax.out aten::glu.out aten::native_batch_norm.out
        aten::native_group_norm.out aten::native_layer_norm.out aten::rms_norm
    """,
    "polynomials": """
        aten::special_chebyshev_polynomial_t.n_scalar_out aten::special_chebyshev_polynomial_t.out
        aten::special_chebyshev_polynomial_t.x_scalar_out aten::special_chebyshev_polynomial_u.n_scalar_out
        aten::special_chebyshev_polynomial_u.out aten::special_chebyshev_polynomial_u.x_scalar_out
        aten::special_chebyshev_polynomial_v.n_scalar_out aten::special_chebyshev_polynomial_v.out
        aten::special_chebyshev_polynomial_v.x_scalar_out aten::special_chebyshev_polynomial_w.n_scalar_out
        aten::special_chebyshev_polynomial_w.out aten::special_chebyshev_polynomial_w.x_scalar_out
        aten::special_hermite_polynomial_h.n_scalar_out aten::special_hermite_polynomial_h.out
        aten::special_hermite_polynomial_h.x_scalar_out aten::special_hermite_polynomial_he.n_scalar_out
        aten::special_hermite_polynomial_he.out aten::special_hermite_polynomial_he.x_scalar_out
        aten::special_laguerre_polynomial_l.n_scalar_out aten::special_laguerre_polynomial_l.out
        aten::special_laguerre_polynomial_l.x_scalar_out aten::special_legendre_polynomial_p.n_scalar_out
        aten::special_legendre_polynomial_p.out aten::special_legendre_polynomial_p.x_scalar_out
        aten::special_shifted_chebyshev_polynomial_t.n_scalar_out aten::special_shifted_chebyshev_polynomial_t.out
        aten::special_shifted_chebyshev_polynomial_t.x_scalar_out
        aten::special_shifted_chebyshev_polynomial_u.n_scalar_out aten::special_shifted_chebyshev_polynomial_u.out
        aten::special_shifted_chebyshev_polynomial_u.x_scalar_out
        aten::special_shifted_chebyshev_polynomial_v.n_scalar_out aten::special_shifted_chebyshev_polynomial_v.out
        aten::special_shifted_chebyshev_polynomial_v.x_scalar_out
        aten::special_shifted_chebyshev_polynomial_w.n_scalar_out aten::special_shifted_chebyshev_polynomial_w.out
        aten::special_shifted_chebyshev_polynomial_w.x_scalar_out
    """,
    "pooling": """
        aten::_adaptive_avg_pool2d.out aten::_adaptive_avg_pool2d_backward.out aten::_adaptive_avg_pool3d.out
        aten::_adaptive_avg_pool3d_backward.out aten::adaptive_max_pool2d.out
        aten::adaptive_max_pool2d_backward.grad_input aten::adaptive_max_pool3d.out
        aten::adaptive_max_pool3d_backward.grad_input aten::avg_pool2d.out aten::avg_pool2d_backward.grad_input
        aten::avg_pool3d.out aten::avg_pool3d_backward.grad_input aten::fractional_max_pool2d.output
        aten::fractional_max_pool3d.output aten::max_pool2d_with_indices.out
        aten::max_pool2d_with_indices_backward.grad_input aten::max_pool3d_with_indices.out
        aten::max_pool3d_with_indices_backward.grad_input pte::window_argmax
    """,
    "primitives": """
        aten::_local_scalar_dense aten::sym_numel aten::sym_size.int executorch_prim::add.Scalar
        executorch_prim::ceil.Scalar executorch_prim::eq.Scalar executorch_prim::et_copy_index.tensor
        executorch_prim::floordiv.Scalar executorch_prim::floordiv.int executorch_prim::ge.Scalar
        executorch_prim::gt.Scalar executorch_prim::le.Scalar executorch_prim::lt.Scalar executorch_prim::mod.Scalar
        executorch_prim::mod.int executorch_prim::mul.Scalar executorch_prim::neg.Scalar executorch_prim::round.Scalar
        executorch_prim::sub.Scalar executorch_prim::sym_float.Scalar executorch_prim::sym_int.Scalar
        executorch_prim::sym_ite.Scalar executorch_prim::sym_max.Scalar executorch_prim::sym_min.Scalar
        executorch_prim::sym_not.Scalar executorch_prim::truediv.Scalar executorch_prim::trunc.Scalar pte::assign
        pte::check pte::integer pte::set_integer pte::snapshot pte::truth
    """,
    "products": """
        aten::_int_mm.out aten::_trilinear.out aten::addbmm.out aten::addmm.out aten::addmv.out aten::baddbmm.out
        aten::bmm.out aten::linear.out aten::matmul.out aten::mm.out
    """,
    "quantized": """
        quantized_decomposed::add.out quantized_decomposed::choose_qparams.Tensor_out
        quantized_decomposed::choose_qparams_per_token_asymmetric.out quantized_decomposed::dequantize_per_channel.out
        quantized_decomposed::dequantize_per_tensor.Tensor_out quantized_decomposed::dequantize_per_tensor.out
        quantized_decomposed::dequantize_per_token.out quantized_decomposed::embedding_2bit.dtype_out
        quantized_decomposed::embedding_2bit.out quantized_decomposed::embedding_4bit.dtype_out
        quantized_decomposed::embedding_4bit.out quantized_decomposed::embedding_byte.dtype_out
        quantized_decomposed::embedding_byte.out quantized_decomposed::mixed_linear.out
        quantized_decomposed::mixed_mm.out quantized_decomposed::quantize_per_channel.out
        quantized_decomposed::quantize_per_tensor.Tensor_out quantized_decomposed::quantize_per_tensor.out
        quantized_decomposed::quantize_per_token.out
    """,
    "random": """
        aten::bernoulli.out aten::multinomial.out aten::native_dropout.out aten::normal.Tensor_Tensor_out
        aten::normal.Tensor_float_out aten::normal.float_Tensor_out aten::normal.float_float_out aten::rand.out
        aten::rand_like.out aten::randint.low_out aten::randint.out aten::randint_like.low_dtype_out
        aten::randint_like.out aten::randn.out aten::randn_like.out aten::randperm.out aten::uniform.out
    """,
    "rearranging": """
        aten::cat.out aten::constant_pad_nd.out aten::flip.out aten::reflection_pad1d.out aten::reflection_pad2d.out
        aten::reflection_pad3d.out aten::repeat.out aten::replication_pad1d.out aten::replication_pad2d.out
        aten::replication_pad3d.out aten::roll.out aten::split_copy.Tensor_out aten::split_with_sizes_copy.out
        aten::stack.out aten::tril.out aten::triu.out aten::unbind_copy.int_out
    """,
    "reductions": """
        aten::all.all_out aten::all.dims_out aten::all.out aten::amax.out aten::amin.out aten::any.all_out
        aten::any.dims_out aten::any.out aten::argmax.out aten::argmin.out aten::hash_tensor.out aten::max.dim_max
        aten::max.unary_out aten::mean.dtype_out aten::mean.out aten::min.dim_min aten::min.unary_out aten::prod.int_out
        aten::prod.out aten::sum.IntList_out aten::sum.out aten::var.correction_out aten::var.out
        aten::var_mean.correction_out
    """,
    "resampling": """
        pte::resample
    """,
    "resizing": """
        aten::_upsample_bicubic2d_aa.out aten::_upsample_bilinear2d_aa.out aten::_upsample_lanczos2d_aa.out
        aten::_upsample_nearest_exact1d.out aten::_upsample_nearest_exact2d.out aten::_upsample_nearest_exact3d.out
        aten::pixel_shuffle.out aten::pixel_unshuffle.out aten::upsample_bicubic2d.out aten::upsample_bilinear2d.out
        aten::upsample_bilinear2d.vec_out aten::upsample_linear1d.out aten::upsample_nearest1d.out
        aten::upsample_nearest2d.out aten::upsample_nearest2d.vec_out aten::upsample_nearest3d.out
        aten::upsample_trilinear3d.out
    """,
    "scattering": """
        aten::index_put.out aten::index_put_ aten::index_reduce.out aten::put.out aten::scatter.reduce_out
        aten::scatter.src_out aten::scatter.value_out aten::scatter.value_reduce_out aten::scatter_add.out
        aten::scatter_reduce.two_out
    """,
    "segments": """
        aten::_embedding_bag.out aten::_embedding_bag_forward_only.out aten::embedding_renorm.out
        aten::segment_reduce.out
    """,
    "sequence_loss": """
        aten::_ctc_loss.Tensor_out aten::_ctc_loss.out
    """,
    "sorting": """
        aten::_unique.out aten::_unique2.out aten::bucketize.Scalar_out aten::bucketize.Tensor_out aten::kthvalue.values
        aten::median.dim_values aten::median.out aten::mode.values aten::nanmedian.dim_values aten::nanmedian.out
        aten::searchsorted.Scalar_out aten::searchsorted.Tensor_out aten::sort.values aten::sort.values_stable
        aten::topk.values aten::unique_consecutive.out aten::unique_dim.out aten::unique_dim_consecutive.out
    """,
    "suppression": """
        pte::suppress_overlaps
    """,
    "unary": """
        aten::_conj_copy.out aten::_conj_physical.out aten::abs.out aten::acos.out aten::acosh.out aten::angle.out
        aten::asin.out aten::asinh.out aten::atan.out aten::atanh.out aten::ceil.out aten::conj_physical.out
        aten::cos.out aten::cosh.out aten::exp.out aten::exp2.out aten::expm1.out aten::floor.out aten::frexp.Tensor_out
        aten::log.out aten::log10.out aten::log1p.out aten::log2.out aten::neg.out aten::reciprocal.out
        aten::round.decimals_out aten::round.out aten::rsqrt.out aten::sign.out aten::signbit.out aten::sin.out
        aten::sinh.out aten::sqrt.out aten::tan.out aten::tanh.out aten::trunc.out
    """,
    "views": """
        aten::_unsafe_view.out aten::as_strided_copy.out aten::as_strided_scatter.out aten::diagonal_copy.out
        aten::diagonal_scatter.out aten::expand_copy.out aten::narrow_copy.out aten::permute_copy.out
        aten::select_copy.int_out aten::select_scatter.out aten::slice_copy.Tensor_out aten::slice_scatter.out
        aten::squeeze_copy.dim_out aten::squeeze_copy.dims_out aten::squeeze_copy.out aten::t_copy.out
        aten::transpose_copy.int_out aten::unfold_copy.out aten::unsqueeze_copy.out aten::view_as_complex_copy.out
        aten::view_as_real_copy.out aten::view_copy.dtype_out aten::view_copy.out executorch_prim::et_view.default
    """,
}
