/* Multiplies the rows' spectra by the filter's response, two frequencies per work-item. */

__kernel void apply_response(__global float4 *spectra, __global const float2 *response,
                             int half_length)
{
    const int pair = get_global_id(0);
    if (pair < half_length)
        spectra[get_global_id(1) * half_length + pair] *= response[pair].xxyy;
}
